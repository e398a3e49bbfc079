import { afterAll, beforeAll, expect, test } from 'vitest';
import { startCluster } from './support/cluster.ts';
import { podEnvironment } from './support/pod.ts';
import { mayWatchAwsAuth } from './support/rbac.ts';

let cluster;

beforeAll(async () => {
  cluster = await startCluster();
});

afterAll(() => cluster?.stop());

test("without --kubeconfig, the server watches the ConfigMap with its pod's service account", async () => {
  const account = { name: 'in-pod', namespace: 'kube-system' };
  await cluster.admin.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: account },
    ...mayWatchAwsAuth({ kind: 'ServiceAccount', ...account }),
  );
  const pod = await podEnvironment(cluster.plane, account);
  await cluster.startServer({
    args: [],
    command: [...pod.prefix, process.execPath, process.env.TESTED_CLI],
    env: { ...cluster.serverEnv, ...pod.env },
  });
  const operator = cluster.addUser('operator');
  expect(await cluster.usernameOf(operator)).toBeNull();

  await cluster.setAwsAuth({ mapUsers: [{ userarn: operator.arn, username: 'operator' }] });
  await expect.poll(() => cluster.usernameOf(operator), { timeout: 20_000 }).toBe('operator');

  await cluster.deleteAwsAuth();
  await expect.poll(() => cluster.usernameOf(operator), { timeout: 20_000 }).toBeNull();
});
