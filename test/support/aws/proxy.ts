import { createServer } from 'node:http';
import { createServer as createTLSServer } from 'node:https';
import { createSecureContext } from 'node:tls';
import { listen } from '../listen.ts';

/** A CONNECT proxy that forwards nothing: every tunnel ends at `handle`, behind a certificate for its host. */
export async function startProxy({ authority, handle, onTunnel }) {
  const contexts = new Map();
  const origin = createTLSServer(
    {
      ...(await authority.issue('localhost', '127.0.0.1')),
      maxHeaderSize: 64 * 1024,
      SNICallback(host, done) {
        if (!contexts.has(host)) contexts.set(host, authority.issue(host).then(createSecureContext));
        contexts.get(host).then((context) => done(null, context), done);
      },
    },
    handle,
  );
  // Idle connections stay open until a test closes them.
  origin.keepAliveTimeout = 0;

  const proxy = createServer((_request, response) => response.writeHead(405).end());
  proxy.on('connect', (request, socket) => {
    onTunnel({ host: request.url.replace(/:\d+$/, ''), headers: request.headers });
    socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
    origin.emit('connection', socket);
  });

  const sockets = new Set();
  for (const server of [proxy, origin]) {
    server.on('connection', (socket) => {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    });
  }

  return {
    proxyURL: `http://127.0.0.1:${await listen(proxy)}`,
    directURL: `https://localhost:${await listen(origin)}`,
    closeIdleConnections: () => origin.closeIdleConnections(),
    close() {
      proxy.close();
      origin.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
