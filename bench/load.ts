import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { tokenReview } from '../test/support/run-server.ts';
import { cpuMicros } from './usage.ts';

export const bodyOf = (token) => JSON.stringify(tokenReview(token, 'v1beta1'));

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values) => percentile(values, 0.5);

/** Keep-alive connections to a target, `{ pid, port, ca }`, one for each review in flight. */
export function connect(target, concurrency) {
  // A thread of its own, so that a thousand handshakes do not hold the stand-in up.
  const sender = new Worker(new URL('sender.js', import.meta.url), {
    workerData: { port: target.port, ca: String(target.ca), concurrency },
    execArgv: [],
  });

  /** Sends `count` reviews. `job(n)` gives `{ body, check }`; `check(status, review, ms)` says if the answer is right. */
  async function drive(count, job) {
    const jobs = Array.from({ length: count }, (_, n) => job(n));
    const cpuBefore = cpuMicros(target.pid);
    sender.postMessage(jobs.map(({ body }) => body));
    const [{ replies, seconds }] = await once(sender, 'message');
    const cpu = (cpuMicros(target.pid) - cpuBefore) / count;
    const wrong = replies.filter(({ status, text, ms }, n) => !jobs[n].check(status, JSON.parse(text).status, ms));
    // A figure for wrong answers would mean nothing.
    if (wrong.length > 0) throw new Error(`${wrong.length} of ${count} answers were wrong, such as ${wrong[0].text}`);
    return { cpu, seconds };
  }
  return { drive, close: () => sender.terminate() };
}
