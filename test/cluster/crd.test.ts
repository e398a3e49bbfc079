import { afterAll, beforeAll, expect, test } from 'vitest';
import { runServer } from '../support/run-server.ts';
import { makeToken } from '../support/token.ts';
import { CLUSTER_ID, startAccounts } from './support/accounts.ts';
import { identityMapping, installShipped } from './support/cluster.ts';
import { createControlPlane } from './support/control-plane.ts';
import { certificateUser } from './support/kubeconfig.ts';

const NAME = 'kube-iam-authenticator';
const KIND = 'iamidentitymapping';
const PATIENCE = { timeout: 20_000, interval: 200 };
let accounts, plane;
const servers = [];

beforeAll(async () => {
  [accounts, plane] = await Promise.all([startAccounts(), createControlPlane()]);
  await plane.startApiserver();
  await installShipped(plane);
});
afterAll(() => Promise.all([...servers.map((server) => server.stop('SIGKILL')), plane?.stop(), accounts?.aws.close()]));

const serviceAccount = async () => ({
  token: (await plane.admin.run(['create', 'token', NAME, '--namespace=kube-system'])).trim(),
});
const staticPod = async () => certificateUser(await plane.ca.issueClient(NAME));

test.for([
  ['daemonset', serviceAccount],
  ['static-pod', staticPod],
])("follows a mapping's life with the rights of the %s", async ([name, identity]) => {
  const server = await runServer({
    config: { clusterID: CLUSTER_ID, server: { backendMode: ['CRD'] } },
    args: ['--kubeconfig', plane.kubeconfigFor(await identity())],
    env: accounts.serverEnv,
  });
  servers.push(server);
  const user = accounts.addUser(`Kim-${name}`);
  const username = async () =>
    (await server.review(makeToken(user, { clusterID: CLUSTER_ID }))).body.status.user?.username ?? null;
  const set = (username) => plane.admin.apply(identityMapping(name, { arn: user.arn, username, groups: ['viewers'] }));

  await set('first');
  await expect.poll(username, PATIENCE).toBe('first');
  await expect
    .poll(async () => (await plane.admin.json(['get', KIND, name])).status?.canonicalARN, PATIENCE)
    .toBe(user.arn.toLowerCase());

  await set('second');
  await expect.poll(username, PATIENCE).toBe('second');

  await set('{{Nothing}}');
  await expect.poll(server.output, PATIENCE).toContain('Nothing');
  expect(await username()).toBe('second');

  await plane.admin.run(['delete', KIND, name]);
  await expect.poll(username, PATIENCE).toBeNull();
  await server.stop('SIGKILL');
});

test('the definition needs an ARN', async () => {
  await expect(plane.admin.create(identityMapping('bare', { username: 'x' }))).rejects.toThrow('spec.arn: Required');
});

test('kubectl shows the Ready condition', async () => {
  await plane.admin.create(identityMapping('shown', { arn: 'nonsense', username: 'x' }));
  const ready = { type: 'Ready', status: 'False', reason: 'Invalid', message: '' };
  const status = { conditions: [{ ...ready, lastTransitionTime: '2025-01-01T00:00:00Z' }] };

  await plane.admin.run([
    'patch',
    KIND,
    'shown',
    '--subresource=status',
    '--type=merge',
    '-p',
    JSON.stringify({ status }),
  ]);

  expect(await plane.admin.run(['get', KIND, 'shown'])).toMatch(/READY +AGE\nshown +nonsense +x +False/);
});
