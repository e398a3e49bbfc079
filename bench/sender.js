// Posts each list of bodies that it is given, a fixed number at a time, and returns the replies.
import { createSecureContext } from 'node:tls';
import { parentPort, workerData } from 'node:worker_threads';
import { Pool } from 'undici';

const { port, ca, concurrency } = workerData;
const pool = new Pool(`https://127.0.0.1:${port}`, {
  connections: concurrency,
  connect: { secureContext: createSecureContext({ ca }), servername: 'localhost', timeout: 120_000 },
  keepAliveTimeout: 90_000,
});
const request = { path: '/authenticate?timeout=30s', method: 'POST', headers: { 'content-type': 'application/json' } };

parentPort.on('message', async (bodies) => {
  const replies = [];
  const startedAt = performance.now();
  let next = 0;
  async function keepSending() {
    for (let n = next++; n < bodies.length; n = next++) {
      const sentAt = performance.now();
      const { statusCode, body } = await pool.request({ ...request, body: bodies[n] });
      replies[n] = { status: statusCode, text: await body.text(), ms: performance.now() - sentAt };
    }
  }
  await Promise.all(Array.from({ length: concurrency }, keepSending));
  parentPort.postMessage({ replies, seconds: (performance.now() - startedAt) / 1000 });
});
