import { expect, test } from 'vitest';
import { makeToken, tamper } from '../support/token.ts';
import { account, clusterID, expectDenied, region, startWorld } from './fixture.ts';

const { aws, serve } = await startWorld();
const open = '012345678901';
const user = aws.addUser({ account, name: 'operator', path: '/team/' });
const root = aws.addRoot({ account });
const federated = aws.addFederatedUser({ account, name: 'guest' });
const admin = aws.addRole({ account, name: 'Admin', path: '/teams/platform/' });
const sso = aws.addRole({ account, name: 'AWSReservedSSO_ReadOnly_0123456789abcdef', path: '/aws-reserved/' });
const server = await serve({
  mapUsers: [
    { userARN: user.arn, username: 'operator', groups: ['ops'] },
    { userARN: root.arn, username: 'root:{{AccountID}}' },
    { userARN: federated.arn, username: 'guest' },
  ],
  mapRoles: [
    { roleARN: admin.arn, username: 'admin:{{SessionName}}', groups: ['raw:{{SessionNameRaw}}', '{{AccessKeyID}}'] },
    { sso: { permissionSetName: 'ReadOnly', accountID: account }, username: 'sso:{{SessionName}}' },
  ],
  mapAccounts: [open],
});

test("a role's session gets its templates filled, and the Go tool's uid and extra", async () => {
  const session = aws.session(admin.arn, 'operator@example.com');
  expect((await server.login(session)).body.status).toEqual({
    authenticated: true,
    user: {
      username: 'admin:operator-example.com',
      uid: `aws-iam-authenticator:${account}:${admin.principalID}`,
      groups: ['raw:operator@example.com', session.accessKeyId],
      extra: {
        arn: [session.arn],
        canonicalArn: [`arn:aws:iam::${account}:role/Admin`],
        sessionName: ['operator@example.com'],
        accessKeyId: [session.accessKeyId],
        principalId: [admin.principalID],
        'sigs.k8s.io/aws-iam-authenticator/principalId': [admin.principalID],
      },
    },
  });
});

test.each([
  ['a user', user, 'operator'],
  ['the root user', root, `root:${account}`],
  ['a federated user', federated, 'guest'],
  ['an SSO session', aws.session(sso.arn, 'reader'), 'sso:reader'],
  ['a user in a mapped account', aws.addUser({ account: open, name: 'any' }), `arn:aws:iam::${open}:user/any`],
  ['the largest session token', aws.session(admin.arn, 'big', { sessionTokenBytes: 3072 }), 'admin:big'],
])('%s gets in', async (_name, credentials, username) => {
  expect(await server.usernameOf(credentials)).toBe(username);
});

test.each(['v1', 'v1beta1'])('a %s review is answered in that version, without audiences', async (apiVersion) => {
  const { body } = await server.review(makeToken(user, { clusterID }), { apiVersion });
  expect(body).toMatchObject({ apiVersion: `authentication.k8s.io/${apiVersion}`, kind: 'TokenReview' });
  expect(Object.keys(body.status).sort()).toEqual(['authenticated', 'user']);
});

test('an unmapped caller is refused by name', async () => {
  const stranger = aws.addUser({ account, name: 'stranger' });
  const reply = await server.login(stranger);
  expectDenied(reply, 'not_mapped');
  expect(reply.body.status.error).toContain(stranger.arn);
});

test("an instance's own identity is refused even in a mapped account", async () => {
  expectDenied(
    await server.login(aws.instanceIdentity(aws.addInstance({ account: open, region }))),
    'identity_unsupported',
  );
});

test('what STS refuses is denied', async () => {
  const revoked = aws.session(admin.arn, 'revoked');
  aws.revoke(revoked);
  expectDenied(await server.login(revoked), 'credentials_invalid');
  expectDenied(await server.login(aws.session(admin.arn, 'old', { expiresInMs: -1 })), 'credentials_expired');
  expectDenied(await server.login(user, { clusterID: 'staging.example.com' }), 'signature_mismatch');
  expectDenied(await server.review(tamper(makeToken(user, { clusterID }))), 'signature_mismatch');
});

test('a token that is plainly bad costs no call to STS', async () => {
  aws.resetCounts();
  expectDenied(await server.login(user, { date: Date.now() - 16 * 60_000 }), 'token_expired');
  expectDenied(await server.login(user, { host: 'sts.s3-us-west-2.amazonaws.com' }), 'token_host_not_allowed');
  expectDenied(await server.login(user, { params: { Action: 'GetSessionToken' } }), 'token_parameter_invalid');
  expectDenied(await server.review('k8s-aws-v1.***'), 'token_malformed');
  expect([aws.calls(), aws.tunnels]).toEqual([[], []]);
});

test('a repeated token is verified once', async () => {
  const token = makeToken(aws.session(admin.arn, 'again'), { clusterID });
  aws.resetCounts();
  for (let i = 0; i < 3; i++) expect((await server.review(token)).body.status.authenticated).toBe(true);
  expect(aws.count('GetCallerIdentity')).toBe(1);
});

test("another authenticator's token is passed over without an error", async () => {
  expect((await server.review('abcdef.0123456789abcdef')).body.status).toEqual({ authenticated: false });
});

test.each([
  ['text', 'hello', 400],
  ['another kind', '{"apiVersion":"v1","kind":"Pod"}', 400],
  ['over 64 KiB', JSON.stringify({ padding: 'x'.repeat(65_536) }), 413],
])('a body that is %s is refused', async (_name, body, status) => {
  expect((await server.post(body)).status).toBe(status);
});
