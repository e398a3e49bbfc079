import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { until } from '../support/until.ts';
import { NODE_ACCOUNT } from './support/accounts.ts';
import { awsCliToken, awsCliUser } from './support/aws-cli.ts';
import { startCluster } from './support/cluster.ts';
import { base64, certificateUser } from './support/kubeconfig.ts';
import { startKubelet } from './support/kubelet/sandbox.ts';
import { createRequest } from './support/pki.ts';
import { nodesMayCertifyThemselves } from './support/rbac.ts';

let cluster, worker, neighbour, kubectl;

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.setAwsAuth({ mapNodes: [cluster.nodeEntry] });
  await cluster.admin.apply(nodesMayCertifyThemselves);
  await cluster.plane.startControllerManager();

  worker = await cluster.launchWorker();
  neighbour = await cluster.launchWorker();
  await cluster.untilUsername(neighbour.credentials, userOf(neighbour));
  kubectl = cluster.plane.kubectlAs(awsCliUser(worker));
});

afterAll(() => cluster?.stop());

const userOf = (instance) => `system:node:${instance.privateDnsName}`;
const nodeOf = (instance) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name: instance.privateDnsName } });

describe('kubectl with `aws eks get-token`, on an instance in a second account', () => {
  test('is the node with its private DNS name', async () => {
    expect(await kubectl.whoami()).toMatchObject({
      username: userOf(worker),
      groups: expect.arrayContaining(['system:nodes', 'system:bootstrappers']),
      extra: { arn: [`arn:aws:sts::${NODE_ACCOUNT}:assumed-role/worker/${worker.id}`] },
    });
  });

  test('registers its own Node', async () => {
    await kubectl.create(nodeOf(worker));

    expect(await cluster.admin.json(['get', 'node', worker.privateDnsName])).toMatchObject(nodeOf(worker));
  });

  test("is refused another's", async () => {
    await expect(kubectl.create(nodeOf(neighbour))).rejects.toThrow(
      `node "${worker.privateDnsName}" is not allowed to modify node "${neighbour.privateDnsName}"`,
    );
  });
});

describe('TLS bootstrap', () => {
  async function requestCertificateFor(instance) {
    const { request, key } = await createRequest(userOf(instance), ['system:nodes']);
    await kubectl.create({
      apiVersion: 'certificates.k8s.io/v1',
      kind: 'CertificateSigningRequest',
      metadata: { name: instance.id },
      spec: {
        request: base64(request),
        signerName: 'kubernetes.io/kube-apiserver-client-kubelet',
        usages: ['digital signature', 'client auth'],
      },
    });
    return key;
  }

  test("signs a request for the node's own name", async () => {
    const key = await requestCertificateFor(worker);

    const signed = await until(async () => (await cluster.admin.json(['get', 'csr', worker.id])).status.certificate);
    const cert = Buffer.from(signed, 'base64').toString();
    const user = await cluster.plane.kubectlAs(certificateUser({ cert, key })).whoami();
    expect(user.username).toBe(userOf(worker));
  });

  test("refuses a request for another node's name", async () => {
    await expect(requestCertificateFor(neighbour)).rejects.toThrow(
      `can only create a node CSR with CN=${userOf(worker)}`,
    );
  });
});

test('the real kubelet bootstraps with an IAM token and registers', async () => {
  const instance = await cluster.launchWorker();
  const kubelet = await startKubelet(cluster.plane, {
    nodeName: instance.privateDnsName,
    address: instance.privateIP,
    user: { token: await awsCliToken(instance) },
  });
  onTestFinished(() => kubelet.stop());

  const node = await kubelet.waitFor('its Node', () => cluster.admin.json(['get', 'node', instance.privateDnsName]));

  expect(node.status.addresses).toContainEqual({ type: 'InternalIP', address: instance.privateIP });
  expect(node.status.nodeInfo.containerRuntimeVersion).toMatch(/^containerd:/);
  expect(new X509Certificate(readFileSync(kubelet.certificateFile)).subject).toContain(`CN=${userOf(instance)}`);
  const { items } = await cluster.admin.json(['get', 'csr']);
  const requests = items.filter(({ spec }) => spec.username === userOf(instance));
  expect(requests).toMatchObject([{ spec: { extra: { sessionName: [instance.id] } } }]);
});
