import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { beforeEach, expect, test } from 'vitest';
import { makeToken } from '../support/token.ts';
import { until } from '../support/until.ts';
import { account, clusterID, expectUnavailable, startWorld } from './fixture.ts';

const { aws, serve } = await startWorld();
const alice = aws.addUser({ account, name: 'alice' });
const start = () => serve({ mapUsers: [{ userarn: alice.arn, username: 'alice' }] });
const untilStsIsAsked = () => until(() => aws.count('GetCallerIdentity') > 0);

async function signal(server, name = 'SIGTERM') {
  const closed = once(server.process, 'close');
  server.process.kill(name);
  return (await closed)[0];
}

beforeEach(() => {
  aws.latency.sts = 2000;
  aws.recover();
  aws.resetCounts();
});

test.for(['SIGTERM', 'SIGINT'])(
  '%s fails /readyz, answers and logs the review in flight, and exits 0',
  async (name) => {
    const server = await start();
    const username = server.usernameOf(alice);
    await untilStsIsAsked();
    const code = signal(server, name);
    await until(async () => (await server.get('/readyz')).status === 503);
    expect((await server.get('/healthz')).status).toBe(200);
    server.process.kill(name);
    expect([await username, await code]).toEqual(['alice', 0]);
    expect(server.logs().slice(-2)).toMatchObject([{ msg: 'access granted' }, { msg: 'stopped', drained: true }]);
  },
);

test('a review that STS never answers still gets its reply', async () => {
  aws.latency.sts = 0;
  aws.fail('GetCallerIdentity', 'hang');
  const server = await start();
  const reply = server.login(alice);
  await untilStsIsAsked();
  expect(await signal(server)).toBe(0);
  expectUnavailable(await reply, 'sts_timeout');
});

test('a review whose caller has left is still logged', async () => {
  const server = await start();
  const leaving = new AbortController();
  const reply = server.review(makeToken(alice, { clusterID }), { tls: { signal: leaving.signal } });
  await untilStsIsAsked();
  leaving.abort();
  await expect(reply).rejects.toThrow();
  expect(await signal(server)).toBe(0);
  expect(server.output()).toContain('access granted');
});

test('a connection that never asks anything does not hold up the stop', async () => {
  const server = await start();
  const ca = readFileSync(join(server.stateDir, 'cert.pem'));
  const spare = connect({ host: '127.0.0.1', port: server.port, ca }).on('error', () => {});
  await once(spare, 'session');
  expect(await signal(server)).toBe(0);
  expect(server.logs().at(-1)).toMatchObject({ msg: 'stopped', drained: true });
});
