import { once } from 'node:events';
import { createServer } from 'node:net';

/** Listens on a free loopback port and returns it. */
export async function listen(server) {
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return server.address().port;
}

/** For settings that must name the port in advance. */
export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}
