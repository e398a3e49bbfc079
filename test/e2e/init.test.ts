import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { createAuthority } from '../cluster/support/pki.ts';
import { runCli } from '../support/run-cli.ts';
import { configText } from '../support/run-server.ts';
import { scratchDir } from '../support/scratch.ts';
import { clusterID, startWorld } from './fixture.ts';

const KUBECONFIG = 'aws-iam-authenticator.kubeconfig';
const { serve } = await startWorld();
const init = (cwd, ...args) => runCli(['init', '-i', clusterID, ...args], { cwd });
const eachFile = (dir, read) => Object.fromEntries(readdirSync(dir).map((name) => [name, read(join(dir, name))]));
const contents = (dir) => eachFile(dir, (path) => readFileSync(path, 'utf8'));
const modes = (dir) => eachFile(dir, (path) => statSync(path).mode & 0o777);

test("writes the Go tool's three files here, and a second run changes nothing", async () => {
  const dir = scratchDir();
  expect(await init(dir)).toMatchObject({ code: 0, stdout: expect.stringContaining('wrote cert.pem; copy it to') });
  expect(modes(dir)).toEqual({ 'cert.pem': 0o644, 'key.pem': 0o600, [KUBECONFIG]: 0o644 });
  const before = contents(dir);
  expect(parse(before[KUBECONFIG]).clusters[0].cluster).toEqual({
    server: 'https://localhost:21362/authenticate',
    'certificate-authority-data': btoa(before['cert.pem']),
  });
  expect((await init(dir)).stdout).toContain('kept cert.pem');
  expect(contents(dir)).toEqual(before);

  await init(dir, '--require-client-cert');
  expect(modes(dir)).toMatchObject({ 'client-key.pem': 0o600, [KUBECONFIG]: 0o600 });
  expect(contents(dir)['cert.pem']).toBe(before['cert.pem']);
});

test('writes to the configured places with the gate', async () => {
  const [dir, cwd] = [scratchDir(), scratchDir()];
  writeFileSync(join(dir, 'config.yaml'), configText({ server: { port: 21362 } }, dir));
  await init(cwd, '-c', join(dir, 'config.yaml'), '--feature-gates=ConfiguredInitDirectories=true');
  expect([cwd, join(dir, 'state'), join(dir, 'webhook')].map((path) => readdirSync(path))).toEqual([
    [],
    ['cert.pem', 'key.pem'],
    ['kubeconfig.yaml'],
  ]);
});

test('refuses port 0, which no apiserver could call', async () => {
  const dir = scratchDir();
  expect(await init(dir, '--port=0')).toMatchObject({ code: 1, stderr: expect.stringContaining('port') });
  expect(readdirSync(dir)).toEqual([]);
});

test("with the operator's CA, writes a kubeconfig to complete and never replaces it", async () => {
  const dir = scratchDir();
  const flag = `--client-ca-file=${(await createAuthority(scratchDir())).certFile}`;
  expect(await init(dir, flag)).toMatchObject({ code: 0, stdout: expect.stringContaining('add a client certificate') });
  writeFileSync(join(dir, KUBECONFIG), 'edited');
  expect((await init(dir, flag)).stdout).toContain(`kept ${KUBECONFIG}`);
  expect(contents(dir)[KUBECONFIG]).toBe('edited');
});

test('a pre-generated kubeconfig is left alone, and reported only if it does not trust the server', async () => {
  const dir = scratchDir();
  await init(dir);
  const before = contents(dir)[KUBECONFIG];
  const pregenerated = { kubeconfigPregenerated: true, generateKubeconfig: join(dir, KUBECONFIG) };
  const problemsOf = (server) => server.logs().flatMap(({ problem }) => problem ?? []);
  expect(problemsOf(await serve({ ...pregenerated, stateDir: dir }))).toEqual([]);
  expect(problemsOf(await serve(pregenerated))).toEqual(['it does not trust the serving certificate']);
  expect(contents(dir)[KUBECONFIG]).toBe(before);
});
