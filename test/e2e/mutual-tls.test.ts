import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import { createPrivateKey, webcrypto } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { createAuthority } from '../cluster/support/pki.ts';
import { runCli } from '../support/run-cli.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { clusterID, startWorld } from './fixture.ts';

const { serve } = await startWorld();
const [ca, otherCA] = [await createAuthority(scratchDir()), await createAuthority(scratchDir(), 'other')];
const [ours, stranger] = [await ca.issueClient('apiserver'), await otherCA.issueClient('kube-apiserver')];

function admits(server, { cert, key } = {}) {
  const tls = { agent: false, ca: readFileSync(join(server.stateDir, 'cert.pem')), cert, key };
  return server.review('other', { tls }).then(
    ({ status }) => status === 200,
    () => false,
  );
}

function embeddedClient({ kubeconfigFile }) {
  const { user } = parse(readFileSync(kubeconfigFile, 'utf8')).users[0];
  return { cert: atob(user['client-certificate-data']), key: atob(user['client-key-data']) };
}

test('--require-client-cert admits only the issued certificate, which outlasts restarts', async () => {
  const server = await serve({}, { args: ['--require-client-cert'] });
  const client = embeddedClient(server);
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => readFileSync(join(server.stateDir, name)));
  expect(statSync(server.kubeconfigFile).mode & 0o777).toBe(0o600);
  expect(await admits(server, client)).toBe(true);
  for (const other of [undefined, stranger, { cert, key }]) expect(await admits(server, other)).toBe(false);
  expect((await server.get('/readyz')).status).toBe(200);
  await server.stop();
  expect(server.logs().filter(({ msg }) => msg === 'TLS handshake failed')).toHaveLength(1);

  const again = await serve({ requireClientCert: true }, { dir: server.dir });
  expect(await admits(again, client)).toBe(true);
  await again.stop();

  const off = await serve({}, { dir: server.dir });
  expect(embeddedClient(off)).toEqual(client);
  expect([await admits(off), await admits(off, client)]).toEqual([true, true]);
});

test('--client-ca-file adds to the issued certificate, and follows its file', async () => {
  const clientCAFile = join(scratchDir(), 'ca.pem');
  writeFileSync(clientCAFile, ca.cert);
  const server = await serve({ clientCAFile, requireClientCert: true });
  const admitted = () => Promise.all([embeddedClient(server), ours, stranger].map((who) => admits(server, who)));
  expect(await admitted()).toEqual([true, true, false]);
  writeFileSync(clientCAFile, otherCA.cert);
  await until(() => admits(server, stranger));
  expect(await admitted()).toEqual([true, false, true]);
});

test('--client-ca-file may hold an intermediate CA, and trusts nothing above it', async () => {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const rootKey = createPrivateKey(otherCA.key).export({ type: 'pkcs8', format: 'der' });
  const { subject, publicKey, extensions, notBefore, notAfter } = new x509.X509Certificate(ca.cert);
  const intermediate = await x509.X509CertificateGenerator.create({
    ...{ subject, publicKey, extensions, notBefore, notAfter },
    issuer: 'CN=other',
    signingKey: await webcrypto.subtle.importKey('pkcs8', rootKey, algorithm, false, ['sign']),
    signingAlgorithm: algorithm,
  });
  const clientCAFile = join(scratchDir(), 'intermediate.pem');
  writeFileSync(clientCAFile, intermediate.toString('pem'));
  const server = await serve({ clientCAFile, kubeconfigPregenerated: true });
  expect([await admits(server, ours), await admits(server, stranger)]).toEqual([true, false]);
});

test("--client-ca-file refuses that CA's serving certificates", async () => {
  const server = await serve({ clientCAFile: ca.certFile, kubeconfigPregenerated: true });
  expect([await admits(server, ours), await admits(server, await ca.issueServer())]).toEqual([true, false]);
});

test.for([
  [
    ['--tls-cert-file=no.crt', '--client-ca-file=no.ca'],
    ['needs --tls-private-key-file', 'no.crt does not exist', 'no.ca does not exist', 'would lock out'],
  ],
  [['--require-client-cert', '--kubeconfig-pregenerated'], ['client-cert.pem']],
  [
    [`--tls-cert-file=${ours.certFile}`, `--tls-private-key-file=${stranger.keyFile}`, `--tls-ca-file=${ca.keyFile}`],
    ['do not belong together', 'holds no PEM certificate'],
  ],
])('a start that lacks something names it all (%#)', async ([args, problems]) => {
  const { code, stderr } = await runCli(['server', '-i', clusterID, '--state-dir=.', ...args]);
  expect(code).toBe(1);
  for (const problem of problems) expect(stderr).toContain(problem);
});
