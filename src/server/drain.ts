import { once } from 'node:events';
import type { Server } from 'node:http';
import { LATE, within } from '../platform/deadline.ts';

// A review takes 8 s at most, and we promise to be gone in 10.
const DRAIN_MS = 8500;
const SWEEP_MS = 25;

/** Takes no new connections, and closes each open one once its review is answered. False if some outlasted the wait. */
export async function drain(server: Server): Promise<boolean> {
  server.prependListener('request', (_request, response) => response.setHeader('connection', 'close'));
  const sweep = setInterval(() => server.closeIdleConnections(), SWEEP_MS);
  const closed = await within(DRAIN_MS, once(server.close(), 'close'));
  clearInterval(sweep);
  return closed !== LATE;
}
