import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { runCli } from '../support/run-cli.ts';
import { awsAuth } from './support/cluster.ts';
import { createControlPlane } from './support/control-plane.ts';

const arn = (resource) => `arn:aws:iam::111122223333:${resource}`;
const addUser = (name) => ['add', 'user', '--userarn', arn(`user/${name}`), '--username', name];
const addNode = ['add', 'node', '--rolearn', arn('role/worker')];
const DATA = { mapRoles: `# ours\r\n- rolearn: ${arn('role/ops')} # why\r\n  username: ops\r\n`, notes: 'keep  me' };

let plane;
beforeAll(async () => {
  plane = await createControlPlane();
  await plane.startApiserver();
});
afterAll(() => plane?.stop());

const cli = (args, input) => runCli([...args, '--kubeconfig', plane.admin.kubeconfig], { input });
const stored = () => plane.admin.json(['get', 'configmap', 'aws-auth', '--namespace=kube-system']);
const deleteAwsAuth = () =>
  plane.admin.run(['delete', 'configmap', 'aws-auth', '--namespace=kube-system', '--ignore-not-found']);

async function reset() {
  await deleteAwsAuth();
  const configMap = awsAuth(DATA);
  return plane.admin.create({ ...configMap, metadata: { ...configMap.metadata, labels: { team: 'a' } } });
}

async function succeeds(args, input) {
  const result = await cli(args, input);
  expect(result.code, result.stderr).toBe(0);
  return result;
}

test('parallel adds all land, even when none finds a ConfigMap', async () => {
  await deleteAwsAuth();
  const names = [...'abcdefgh'];

  await Promise.all(names.map((name) => succeeds(addUser(name))));

  const users = parse((await stored()).data.mapUsers);
  expect(users.map(({ username }) => username).sort()).toEqual(names);
});

test('adds and removes each kind, and keeps the rest', async () => {
  await reset();
  const sso = ['--sso', 'permissionSetName=Dev,accountID=011122223333'];

  await succeeds(['add', 'role', ...sso, '--username=dev', '--groups=a,b', '--groups=c']);
  await succeeds([...addNode, '--lookup-rolearn', arn('role/lookup'), '--require-tags=env=a=b', '--regions=us-west-2']);

  const { data } = await stored();
  expect(parse(data.mapRoles)[1]).toEqual({
    sso: { permissionSetName: 'Dev', accountID: '011122223333' },
    username: 'dev',
    groups: ['a', 'b', 'c'],
  });
  expect(parse(data.mapNodes)).toEqual([
    {
      roleARN: arn('role/worker'),
      ec2DescribeInstancesRoleARN: arn('role/lookup'),
      regions: ['us-west-2'],
      require: { tags: { env: 'a=b' } },
    },
  ]);

  await succeeds(['remove', 'role', ...sso]);
  await succeeds(['remove', '--rolearn', arn('role/worker')]);

  expect(await stored()).toMatchObject({ data: { ...DATA, mapNodes: '' }, metadata: { labels: { team: 'a' } } });
});

test('--dry-run prints the result and writes nothing', async () => {
  const before = await reset();

  const { stdout } = await succeeds([...addUser('kim'), '--dry-run']);

  expect(parse(stdout).data).toEqual({ ...DATA, mapUsers: `- userarn: ${arn('user/kim')}\n  username: kim\n` });
  expect(await stored()).toEqual(before);
});

test('--prompt writes only after a yes', async () => {
  const before = await reset();
  const args = [...addUser('kim'), '--prompt'];

  for (const answer of ['n\n', ''])
    expect(await cli(args, answer)).toMatchObject({ code: 1, stderr: expect.stringContaining('cancelled') });
  expect(await stored()).toEqual(before);

  await succeeds(args, 'y\n');
  expect((await stored()).data.mapUsers).toContain('kim');
});

test('a refused edit says why and writes nothing', async () => {
  const before = await reset();

  for (const [args, reason] of [
    [['add', 'role', '--rolearn', arn('role/OPS'), '--username=x'], 'duplicate'],
    [['add', 'user', '--userarn=kim', '--username=kim'], 'not valid'],
    [['add', 'user', '--userarn', arn('user/kim')], '--username'],
    [[...addUser('kim'), '--principal-id='], '--principal-id is empty'],
    [[...addNode, '--require-tags='], '--require-tags is empty'],
    [[...addNode, '--require-tags=env=a,env=b'], 'more than once'],
    [['remove', '--userarn', arn('user/kim')], 'nothing to remove'],
    [['remove', 'node', '--account=111122223333'], 'not a node'],
  ]) {
    expect.soft(await cli(args)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(reason) });
  }

  expect(await stored()).toEqual(before);
});
