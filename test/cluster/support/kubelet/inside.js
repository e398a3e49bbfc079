// The first process of the kubelet's namespaces. When it ends, the kernel ends everything else in them.
// Usage, in the sandbox's folder: node inside.js <apiserver port> <node address> <kubelet flags>...
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { startRelay } from './relay.js';

const [port, address, ...kubeletFlags] = process.argv.slice(2);

// As real root, the kubelet would rewrite the host's cgroups and sysctls.
const [, outerUid] = readFileSync('/proc/self/uid_map', 'utf8').trim().split(/\s+/);
if (outerUid === '0' || process.pid !== 1) throw new Error('The kubelet must run unprivileged, in its own namespaces');

const run = (command, ...args) => execFileSync(command, args, { stdio: 'inherit' });
const start = (command, ...args) => spawn(command, args, { stdio: 'inherit' }).on('exit', () => process.exit(1));

for (const folder of ['/run', '/var/lib', '/var/log']) run('mount', '-t', 'tmpfs', 'tmpfs', folder);
run('ip', 'link', 'set', 'lo', 'up');
run('ip', 'address', 'add', `${address}/32`, 'dev', 'lo');

// A socket file is the only way out of this network namespace.
await startRelay({ from: { host: '127.0.0.1', port: Number(port) }, to: { path: 'apiserver.sock' } });

start('containerd', '--config=containerd.toml');
while (!existsSync('/run/containerd/containerd.sock')) await sleep(50);
start('./kubelet', `--node-ip=${address}`, ...kubeletFlags);
