import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cleanups = [];
process.once('exit', () => cleanups.reverse().forEach((cleanup) => cleanup()));
// vitest ends its workers with SIGTERM, which would skip the handler above.
if (globalThis.__vitest_worker__) process.once('SIGTERM', () => process.exit());

export function atExit(cleanup) {
  cleanups.push(cleanup);
}

/** A new folder that lasts as long as this process. */
export function scratchDir() {
  const dir = mkdtempSync(join(tmpdir(), 'kube-iam-'));
  atExit(() => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  return dir;
}
