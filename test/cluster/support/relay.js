// Plain JavaScript, because the kubelet's sandbox runs a copy with nothing but Node.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Passes connections from one address to another. Each is `{ host, port }` or `{ path }`. */
export async function startRelay({ from = { host: '127.0.0.1', port: 0 }, to }) {
  const sockets = new Set();
  let isCut = false;

  function forward(source, destination) {
    sockets.add(source);
    source.setNoDelay().pipe(destination);
    source.on('error', () => destination.destroy());
    source.on('close', () => {
      sockets.delete(source);
      destination.end();
    });
  }

  const server = createServer((client) => {
    if (isCut) return client.destroy();
    const upstream = connect(to);
    forward(client, upstream);
    forward(upstream, client);
  });
  await once(server.listen(from), 'listening');

  /** Drops every connection, and each new one until `mend`. */
  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }

  function mend() {
    isCut = false;
  }

  async function stop() {
    cut();
    await once(server.close(), 'close');
  }

  return { port: server.address().port, cut, mend, stop };
}
