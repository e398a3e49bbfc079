import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

const handedOut = new Set();

// Below the kernel's ephemeral range, so that no outgoing connection takes a port while its owner restarts.
export async function freePort() {
  for (;;) {
    const port = randomInt(22_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await canListen(port)) return port;
  }
}

function canListen(port) {
  return new Promise((resolve) => {
    const probe = createServer();
    probe.once('error', () => resolve(false));
    probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)));
  });
}
