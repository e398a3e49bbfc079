import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { configText, tokenReview } from '../support/run-server.ts';
import { makeToken } from '../support/token.ts';
import { until } from '../support/until.ts';
import { account, clusterID, startWorld } from './fixture.ts';

const { aws, serve } = await startWorld();
const user = aws.addUser({ account, name: 'kim' });
const settings = { mapUsers: [{ userARN: user.arn, username: 'kim' }] };
const server = await serve(settings, { env: { NODE_OPTIONS: '--max-old-space-size=256' } });

describe('requests', () => {
  const HEAD = 'POST /authenticate HTTP/1.1\r\nhost: localhost\r\n';

  /** Sends `start`, then `drip` again and again, and resolves to the reply once the server has hung up. */
  function sendUntilClosed(start, drip) {
    const ca = readFileSync(join(server.stateDir, 'cert.pem'));
    const socket = connect({ host: '127.0.0.1', port: server.port, ca });
    let reply = '';
    socket.on('data', (chunk) => (reply += chunk)).on('error', () => {});
    socket.write(start);
    const timer = drip && setInterval(() => socket.write(drip), 700);
    return new Promise((resolve) => socket.on('close', () => (clearInterval(timer), resolve(reply))));
  }

  test('a body of 64 KiB is reviewed, and one byte more is refused', async () => {
    const body = JSON.stringify(tokenReview(makeToken(user, { clusterID })));
    expect((await server.post(body.padEnd(65_536))).body.status.user.username).toBe('kim');
    expect(await server.post(body.padEnd(65_537))).toMatchObject({
      status: 413,
      text: 'the body is larger than 65536 bytes',
    });
  });

  test('a body that is all nesting is refused', async () => {
    expect((await server.post('['.repeat(32_000) + ']'.repeat(32_000))).status).toBe(400);
  });

  test('slow and endless requests are refused and cut off, while others are answered', async () => {
    const chunk = `20000\r\n${' '.repeat(0x20000)}\r\n`;
    const replies = Promise.all([
      sendUntilClosed(HEAD),
      sendUntilClosed(`${HEAD}content-length: 1000\r\n\r\n{`),
      sendUntilClosed(`${HEAD}content-length: 1000\r\n\r\n{`, ' '),
      sendUntilClosed(`${HEAD}content-length: 10000000000\r\n\r\n`, ' '),
      sendUntilClosed(`${HEAD}transfer-encoding: chunked\r\n\r\n${chunk}`, chunk),
      sendUntilClosed(`${HEAD}padding: ${'a'.repeat(17_000)}\r\n\r\n`),
    ]);
    expect(await server.usernameOf(user)).toBe('kim');
    expect((await replies).map((reply) => Number(reply.split(' ')[1]))).toEqual([408, 408, 408, 413, 413, 431]);
    expect(await server.usernameOf(user)).toBe('kim');
  });
});

describe('YAML, under a 256 MB heap', () => {
  const bomb = (wrap) =>
    Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} ${wrap(Array(9).fill(`*a${n}`))}\n`).join('');

  test.for([
    ['deep brackets', '['.repeat(1e6), 'input_too_large', '64 levels'],
    ['deep lists', '- '.repeat(1e6), 'input_too_large', '64 levels'],
    ['a file over 4 MiB', `#${'a'.repeat(4 * 1024 * 1024)}`, 'source_unreadable', '4 MiB'],
    ['an alias bomb', `a0: &a0 x\n${bomb((all) => `[${all}]`)}`, 'input_too_large', '16 MiB'],
    ['a merge bomb', `a0: &a0 {x: y}\n${bomb((all) => `{<<: [${all}]}`)}`, 'input_too_large', '16 MiB'],
    ['a million items', `[${'a,'.repeat(1e6)}]`, 'input_too_large', 'tokens'],
    ['half a million syntax errors', `[${','.repeat(590_000)}]`, 'yaml_syntax', 'Unexpected ,'],
    ['half a million stray brackets', `a: b\n${']'.repeat(590_000)}`, 'yaml_syntax', 'Unexpected'],
    ['a million bad escapes', `a: "${'\\q'.repeat(1e6)}"`, 'yaml_syntax', 'Invalid escape'],
  ])('%s: refused, and the last good mappings serve', async ([, text, code, words]) => {
    const before = server.logs().length;
    server.writeConfig(text);
    const finding = () => server.logs().find((line, n) => n >= before && line.code === code);
    await until(() => finding() ?? server.process.signalCode);
    expect(finding()?.msg, server.output().slice(-1500)).toContain(words);
    expect(await server.usernameOf(user)).toBe('kim');
  });

  test('8,000 entries load', async () => {
    const mapRoles = Array.from({ length: 8000 }, (_, n) => ({
      roleARN: `arn:aws:iam::${account}:role/team-${n}`,
      username: `team-${n}:{{SessionName}}`,
      groups: ['developers', `team-${n}`],
    }));
    server.writeConfig(configText({ clusterID, server: { ...settings, mapRoles } }, server.dir));
    await until(async () => (await server.metric('aws_iam_authenticator_mapping_entries')) === 8001);
    expect(await server.usernameOf(user)).toBe('kim');
  });
});
