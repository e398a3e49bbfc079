import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../core/text.ts';

const HEARTBEAT_MS = 500;
const ABANDONED_AFTER_MS = 5000;
// The holder may be waiting for a person to find their MFA device.
const MAX_WAIT_MS = 5 * 60_000;
const POLL_MS = 50;

/** Takes a lock that other processes see, and resolves to its release. One whose holder has died is taken over. */
export async function lock(path: string): Promise<() => void> {
  const giveUpAt = Date.now() + MAX_WAIT_MS;
  while (!tryLock(path)) {
    if (Date.now() > giveUpAt) throw new Error(`another process still holds ${path}`);
    await sleep(POLL_MS);
  }
  const heartbeat = setInterval(() => fs.utimes(path, new Date(), new Date(), () => undefined), HEARTBEAT_MS).unref();
  return () => {
    clearInterval(heartbeat);
    fs.rmSync(path, { recursive: true, force: true });
  };
}

function tryLock(path: string): boolean {
  try {
    fs.mkdirSync(path);
    return true;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    const beatAt = fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - beatAt) > ABANDONED_AFTER_MS) fs.rmSync(path, { recursive: true, force: true });
    return false;
  }
}
