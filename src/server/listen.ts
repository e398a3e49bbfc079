import { once } from 'node:events';
import type http from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../core/text.ts';
import { UserError } from '../core/user-error.ts';

export const HTTP_LIMITS = {
  // The apiserver keeps idle connections for 90 s. Closing one first could drop the review that it is sending.
  keepAliveTimeout: 120_000,
  headersTimeout: 5000,
  requestTimeout: 5000,
  connectionsCheckingInterval: 500,
} satisfies http.ServerOptions;

const MAX_CONNECTIONS = 10_000;
const BACKLOG = 4096;

/** Resolves to the port, which the system chooses if `port` is 0. */
export async function listen(server: http.Server, host: string | undefined, port: number): Promise<number> {
  server.maxConnections = MAX_CONNECTIONS;
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    throw new UserError(`cannot listen on port ${port}: ${messageOf(error)}`);
  }
  return (server.address() as AddressInfo).port;
}
