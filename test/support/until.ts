import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `check` neither throws nor returns false or nothing, and gives its result. */
export async function until(check, { timeoutMs = 20_000, intervalMs = 25 } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`Still not true after ${timeoutMs} ms: ${check}`, { cause });
    await sleep(intervalMs);
  }
}
