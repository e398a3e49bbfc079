import { expect, test } from 'vitest';
import { version } from '../../package.json';
import { runCli } from '../support/run-cli.ts';
import { makeToken, tamper } from '../support/token.ts';
import { account, clusterID, region, startWorld } from './fixture.ts';
import { expectFailure } from './token-fixture.ts';

const { aws } = await startWorld();
const role = aws.addRole({ account, name: 'admin' });
const session = aws.session(role.arn, 'me');
const tokenWith = (options) => makeToken(session, { clusterID, region, ...options });
const verify = (token, ...args) => runCli(['verify', '-i', clusterID, '-t', token, ...args], { env: aws.env });

test("verify prints the Go tool's fields", async () => {
  expect(JSON.parse((await verify(tokenWith(), '-o', 'json')).stdout)).toEqual({
    ARN: session.arn,
    CanonicalARN: role.arn,
    AccountID: account,
    UserID: role.principalID,
    SessionName: 'me',
    AccessKeyID: session.accessKeyId,
    STSEndpoint: `sts.${region}.amazonaws.com`,
  });
  expect((await verify(tokenWith())).stdout).toContain(`&{ARN:${session.arn} CanonicalARN:${role.arn} `);
});

test.each([
  ['no token', [''], /pass --token/],
  ['nonsense', ['nonsense'], /could not verify token: \w+: .*k8s-aws-v1/],
  ['an old token', [tokenWith({ date: Date.now() - 3_600_000 })], /expired/],
  ['a changed token', [tamper(tokenWith())], /signature/i],
  ["another cluster's token", [tokenWith({ clusterID: 'other' })], /cluster/i],
  ['another partition', [tokenWith(), '--partition=aws-cn'], /host/],
])('verify gives the reason for %s', async (_name, args, reason) => {
  expect(await verify(...args)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(reason) });
});

test('verify tells throttling from a bad token', async ({ onTestFinished }) => {
  onTestFinished(() => aws.recover());
  aws.fail('GetCallerIdentity', 'throttle');
  await expectFailure(verify(tokenWith()), /throttl/);
});

test.each([
  [[], `{"Version":"${version}","Commit":"`],
  [['-s'], `${version}\n`],
  [['--short=false', '-o=yaml'], `\nVersion: ${version}\n`],
])('version %j', async (args, text) => {
  expect(await runCli(['version', ...args])).toMatchObject({ code: 0, stdout: expect.stringContaining(text) });
});
