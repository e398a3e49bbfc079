import { Pool } from 'undici';
import { tokenReview } from '../test/support/run-server.ts';
import { cpuMicros } from './usage.ts';

export const bodyOf = (token) => JSON.stringify(tokenReview(token, 'v1beta1'));

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values) => percentile(values, 0.5);

/** Keep-alive connections to a target, `{ pid, port, ca }`, one for each review in flight. */
export function connect(target, concurrency) {
  const connection = { ca: target.ca, servername: 'localhost', timeout: 60_000 };
  const pool = new Pool(`https://127.0.0.1:${target.port}`, {
    connections: concurrency,
    connect: connection,
    keepAliveTimeout: 90_000,
  });
  const request = {
    path: '/authenticate?timeout=30s',
    method: 'POST',
    headers: { 'content-type': 'application/json' },
  };

  /** Sends `count` reviews. `job(n)` gives `{ body, check }`; `check(status, review, ms)` says if the answer is right. */
  async function drive(count, job) {
    // Made beforehand, so that signing tokens does not slow the load down.
    const jobs = Array.from({ length: count }, (_, n) => job(n));
    let next = 0;
    const wrong = [];
    const [startedAt, cpuBefore] = [performance.now(), cpuMicros(target.pid)];
    async function worker() {
      while (next < count) {
        const { body, check } = jobs[next++];
        const sentAt = performance.now();
        const reply = await pool.request({ ...request, body });
        const text = await reply.body.text();
        if (!check(reply.statusCode, JSON.parse(text).status, performance.now() - sentAt)) wrong.push(text);
      }
    }
    await Promise.all(Array.from({ length: concurrency }, worker));
    // A figure for wrong answers would mean nothing.
    if (wrong.length > 0) throw new Error(`${wrong.length} of ${count} answers were wrong, such as ${wrong[0]}`);
    return { cpu: (cpuMicros(target.pid) - cpuBefore) / count, seconds: (performance.now() - startedAt) / 1000 };
  }
  return { drive, close: () => pool.destroy() };
}
