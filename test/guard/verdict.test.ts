import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { RecentCallers } from '../../src/guard/recent-callers.ts';
import { admit } from '../../src/server/admission-review.ts';

const arn = (resource) => `arn:aws:iam::111122223333:${resource}`;
const kim = { userarn: arn('user/kim'), username: 'kim', groups: ['ops'] };
const lee = { userarn: arn('user/lee'), username: 'lee' };
const typo = { username: '{{Nothing}}' };
const asKim = { username: 'kim', extra: { arn: [kim.userarn], canonicalArn: [kim.userarn] } };

function verdict(before, after, { userInfo, recent = new RecentCallers(Date.now), uid = 'one', code } = {}) {
  const configMap = (data, annotations) => ({
    metadata: { name: 'aws-auth', uid, annotations },
    data: Object.fromEntries(
      Object.entries(data).map(([key, value]) => [key, typeof value === 'string' ? value : stringify(value)]),
    ),
  });
  const request = {
    uid: 'request',
    kind: { kind: 'ConfigMap' },
    namespace: 'kube-system',
    userInfo,
    oldObject: configMap(before),
    object: configMap(after, code && { 'kube-iam-authenticator/confirm': code }),
  };
  const backends = [{ name: 'EKSConfigMap' }];
  return admit(
    { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request },
    {
      surroundings: () => ({ backends, limits: { reservedPrefixes: {}, policies: [] }, recentNodes: recent.nodes() }),
      identityMappings: () => [],
      dialectOf: (backend) => ({ backend, partition: 'aws' }),
      recent,
      scrub: (text) => text,
      onVerdict() {},
    },
  ).response;
}
const users = (...mapUsers) => ({ mapUsers });
const twice = `- userarn: ${lee.userarn}\n  username: a\n  username: b\n`;

test.for([
  ['moves an old error', users({ ...lee, ...typo }), users(kim, { ...lee, ...typo })],
  ['moves a repeated field', { mapUsers: twice }, { mapUsers: `# moved\n${twice}` }],
  ['mends one of two entries', users({ ...kim, ...typo }, { ...lee, ...typo }), users(kim, { ...lee, ...typo })],
  ['mends the ARN of an entry with two errors', users({ userarn: 'lee', ...typo }), users({ ...lee, ...typo })],
  ['mends the name of an entry with two errors', users({ userarn: 'lee', ...typo }), users({ ...lee, userarn: 'lee' })],
  ['mends the syntax that hid an error', { mapUsers: '- [' }, users({ ...lee, ...typo })],
])('an edit that %s lands', ([, before, after]) => {
  expect(verdict(before, after)).toMatchObject({ allowed: true, status: undefined });
});

test.for([
  ['repeats an old error', users({ ...lee, ...typo }), users({ ...lee, ...typo }, { ...kim, ...typo })],
  ['moves an error to a good entry', users(kim, { ...lee, ...typo }), users({ ...kim, ...typo }, lee)],
  [
    'repeats the error of an entry without an ARN',
    users({ userarn: 'x', ...typo }),
    users({ userarn: 'x', ...typo }, { ...kim, ...typo }),
  ],
  ['breaks a second key', { mapRoles: '- [' }, { mapRoles: '- [', mapUsers: '- [' }],
])('an edit that %s is refused', ([, before, after]) => {
  expect(verdict(before, after).status.message).toContain('adds errors');
});

test('a code fits one old version, one new version and one object', () => {
  const edit = (before, after, options) => verdict(before, after, { userInfo: asKim, ...options });
  const [, code] = /confirm=(\w+)/.exec(edit(users(kim), users()).status.message);

  expect(edit(users(kim), users(), { code }).allowed).toBe(true);
  expect(edit(users(kim, lee), users(), { code }).allowed).toBe(false);
  expect(edit(users(kim), users(lee), { code }).allowed).toBe(false);
  expect(edit(users(kim), users(), { code, uid: 'another' }).allowed).toBe(false);
});

function remember(recent, identity, username, trail = {}) {
  const ids = { accountID: '111122223333', principalID: 'AROAEXAMPLE', sessionName: 'i-0123456789abcdef0' };
  recent.note({
    kind: 'allowed',
    identity: { arn: identity, canonicalArn: identity, ...ids },
    user: { username },
    trail,
  });
}

test('a role is protected for an hour after its last node', () => {
  let now = 0;
  const recent = new RecentCallers(() => now);
  const worker = { rolearn: arn('role/worker'), username: 'system:node:{{SessionName}}', groups: ['system:nodes'] };
  const allowed = (...mapRoles) => verdict({ mapRoles: [worker] }, { mapRoles }, { recent }).allowed;
  remember(recent, worker.rolearn, 'system:node:one');

  now = 3_599_999;
  expect([allowed(), allowed({ ...worker, groups: [] }), allowed(worker)]).toEqual([false, false, true]);
  now = 3_600_000;
  expect(allowed()).toBe(true);
});

test('an editor from a scrubbed account is protected too', () => {
  const recent = new RecentCallers(Date.now);
  remember(recent, kim.userarn, 'kim', { scrubbed: true });
  const userInfo = { username: 'kim', uid: 'aws-iam-authenticator:administrative:kim' };

  expect(verdict(users(kim), users(), { recent, userInfo }).status.message).toContain('your own mapping');
});

test('the warnings stay within what the apiserver passes on, and say how many are left out', () => {
  const many = Array.from({ length: 40 }, (_, n) => ({ userarn: arn(`user/u${n}`), username: 'u'.repeat(240) }));
  const { warnings } = verdict(users(), users(...many));

  expect(warnings.join('').length).toBeLessThanOrEqual(4096);
  expect(warnings.at(-1)).toContain('and 25 more');
});
