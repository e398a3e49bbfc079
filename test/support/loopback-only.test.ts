import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, test } from 'vitest';
import { listen } from './listen.ts';
import { hostOf, installGuard } from './loopback-only.js';
import { isLoopback } from './loopback.js';

test.each(['localhost', 'LOCALHOST', '127.0.0.1', '127.8.9.10', '::1', '::ffff:127.0.0.1'])(
  '%s is loopback',
  (host) => {
    expect(isLoopback(host)).toBe(true);
  },
);

test.each(['192.0.2.1', '0.0.0.0', '2001:db8::1', '127.0.0.1.example', 'localhost.example'])('%s is not', (host) => {
  expect(isLoopback(host)).toBe(false);
});

test.each([
  [[443, 'a.example'], 'a.example'],
  [['443', 'a.example'], 'a.example'],
  [[{ port: 443, host: 'a.example', path: null }], 'a.example'],
  [[[{ port: 443, host: 'a.example' }, null]], 'a.example'],
  [[443], 'localhost'],
  [['/run/a.sock'], undefined],
  [[{ path: '/run/a.sock' }], undefined],
])('connect(...%j) is aimed at %s', (args, host) => {
  expect(hostOf(args)).toBe(host);
});

// A guard that allows nothing, against our own server: were the guard broken, nothing would leave the machine.
test('a refused attempt is reported and never arrives', async ({ onTestFinished }) => {
  let arrivals = 0;
  const server = createServer((socket) => socket.end(String(++arrivals)));
  const port = await listen(server);
  onTestFinished(() => void server.close());

  const attempts = [];
  const remove = installGuard({ allows: () => false, report: (attempt) => attempts.push(attempt) });
  const results = await Promise.allSettled([once(connect(port, '127.0.0.1'), 'connect'), lookup('localhost')]);
  remove();

  expect(results.map((result) => result.reason?.code)).toEqual(['ELOOPBACKONLY', 'ELOOPBACKONLY']);
  expect(attempts).toEqual(['connect to 127.0.0.1', 'resolve localhost']);
  expect(String(await once(connect(port, '127.0.0.1'), 'data'))).toBe('1');
});
