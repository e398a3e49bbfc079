import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { systemPath, tool } from '../../../scripts/tools.js';
import { scratchDir } from '../../support/scratch.ts';
import { startDaemon } from './programs.ts';
import { startRelay } from './relay.js';

const loopback = (port) => ({ host: '127.0.0.1', port: Number(port) });

/**
 * The Go build's server, reachable on `port`. Its calls to STS ignore the proxy settings, so it runs in a network
 * namespace with nothing but loopback, where STS's name leads to the stand-in.
 */
export async function startGoServer({ aws, config, port, env, binary = tool('aws-iam-authenticator') }) {
  const dir = scratchDir();
  const [sts, webhook] = ['sts.sock', 'webhook.sock'].map((name) => ({ path: join(dir, name) }));
  writeFileSync(join(dir, 'hosts'), '127.0.0.1 localhost sts.amazonaws.com\n');
  writeFileSync(
    join(dir, 'inside.mjs'),
    `import { spawn } from 'node:child_process';
    import { startRelay } from '${new URL('relay.js', import.meta.url).href}';
    await startRelay(${JSON.stringify({ from: loopback(443), to: sts })});
    await startRelay(${JSON.stringify({ from: webhook, to: loopback(port) })});
    spawn(process.argv[2], process.argv.slice(3), { stdio: 'inherit' }).on('exit', () => process.exit(1));`,
  );
  const relays = [
    await startRelay({ from: sts, to: loopback(new URL(aws.directURL).port) }),
    await startRelay({ from: loopback(port), to: webhook }),
  ];
  const namespaces = ['--map-root-user', '--net', '--mount', '--pid', '--kill-child'];
  const setUp = ['sh', '-c', 'ip link set lo up && mount --bind hosts /etc/hosts && exec "$@"', 'sh'];
  const command = [process.execPath, 'inside.mjs', binary, 'server', '--config', config];
  const daemon = startDaemon('unshare', [...namespaces, ...setUp, ...command], {
    cwd: dir,
    env: { ...env, PATH: systemPath },
  });
  await daemon.waitFor('the Go server', () => daemon.log().includes('listening'));
  return { log: daemon.log, stop: () => Promise.all([daemon, ...relays.splice(0)].map((part) => part.stop())) };
}
