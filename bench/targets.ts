import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { credentialsEnv } from '../test/support/aws/stand-in.ts';
import { freePort } from '../test/support/listen.ts';
import { request } from '../test/support/request.ts';
import { configText, runServer } from '../test/support/run-server.ts';
import { atExit, scratchDir } from '../test/support/scratch.ts';
import { until } from '../test/support/until.ts';

export const clusterID = 'bench';
export const account = '111122223333';
export const region = 'us-east-1';

const environmentOf = (aws) => ({
  ...aws.env,
  ...credentialsEnv(aws.addUser({ account, name: 'server' })),
  AWS_REGION: region,
});

/** The built server, with its default text log and its metrics on. */
export async function startOurs(aws, settings) {
  const profile = process.env.BENCH_PROFILE_DIR && ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE_DIR}`];
  const server = await runServer({
    config: { clusterID, server: settings },
    args: ['--log-format', 'text'],
    env: environmentOf(aws),
    command: [
      process.execPath,
      ...(profile ?? []),
      process.env.TESTED_CLI ?? join(import.meta.dirname, '../dist/cli.js'),
    ],
  });
  return { ...server, pid: server.process.pid, ca: readFileSync(join(server.stateDir, 'cert.pem')) };
}

/** With the certificate of `ours`, so that TLS costs both the same. */
export async function startFloor(ours) {
  const files = ['cert.pem', 'key.pem'].map((name) => join(ours.stateDir, name));
  const child = start(process.execPath, [join(import.meta.dirname, 'floor.js'), ...files], {});
  const [port] = await once(child.stdout, 'data');
  return { pid: child.pid, port: Number(port), ca: ours.ca, stop: () => child.kill() };
}

/** A build of the Go tool. */
export async function startPeer(binary, aws, settings) {
  const dir = scratchDir();
  const port = await freePort();
  const paths = { stateDir: dir, generateKubeconfig: join(dir, 'webhook.yaml') };
  writeFileSync(join(dir, 'config.yaml'), configText({ clusterID, server: { ...settings, ...paths, port } }, dir));
  // Old builds ignore AWS_EC2_METADATA_DISABLED, so plain HTTP goes to the stand-in's proxy too.
  const env = {
    ...environmentOf(aws),
    SSL_CERT_FILE: aws.env.AWS_CA_BUNDLE,
    HTTP_PROXY: aws.env.HTTPS_PROXY,
    HOME: dir,
  };
  const child = start(binary, ['server', '--config', join(dir, 'config.yaml')], env);
  const ca = await until(() => readFileSync(join(dir, 'cert.pem'), 'utf8'));
  await until(() => request(`https://127.0.0.1:${port}/metrics`, { ca, servername: 'localhost' }));
  return { pid: child.pid, port, ca, stop: () => child.kill() };
}

function start(program, args, env) {
  const child = spawn(program, args, { env });
  child.stderr.resume();
  atExit(() => child.kill('SIGKILL'));
  return child;
}
