import { chownSync, copyFileSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { systemPath, tool } from '../../../../scripts/tools.js';
import { scratchDir } from '../../../support/scratch.ts';
import { kubeconfigText } from '../kubeconfig.ts';
import { startDaemon } from '../programs.ts';
import { startRelay } from '../relay.js';

const NOBODY = 65534;
const NAMESPACES = ['--user', '--map-root-user', '--mount', '--pid', '--net', '--mount-proc', '--kill-child'];

/**
 * Starts a real kubelet and containerd, unprivileged and in their own namespaces. `user` is the bootstrap kubeconfig's.
 * The kubelet writes the certificate that it obtains to `certificateFile`.
 */
export async function startKubelet(plane, { nodeName, address, user }) {
  const dir = scratchDir();

  // Copies, because the unprivileged user may be unable to enter the checkout or the home folder.
  const ours = ['inside.js', 'containerd.toml', 'kubelet.yaml', '../relay.js'];
  for (const file of ours) copyFileSync(join(import.meta.dirname, file), join(dir, basename(file)));
  copyFileSync(tool('kubelet'), join(dir, 'kubelet'));
  copyFileSync(process.execPath, join(dir, 'node'));
  writeFileSync(join(dir, 'package.json'), '{ "type": "module" }');
  writeFileSync(join(dir, 'bootstrap.json'), kubeconfigText({ url: plane.url, ca: plane.ca.cert, user }));

  const relay = await startRelay({
    from: { path: join(dir, 'apiserver.sock') },
    to: { host: '127.0.0.1', port: plane.port },
  });

  const owner = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (owner) for (const file of ['.', ...readdirSync(dir)]) chownSync(join(dir, file), owner.uid, owner.gid);

  const flags = [
    '--config=kubelet.yaml',
    '--bootstrap-kubeconfig=bootstrap.json',
    '--kubeconfig=/var/lib/kubelet/kubeconfig',
    `--cert-dir=${join(dir, 'pki')}`,
    `--hostname-override=${nodeName}`,
  ];
  const sandbox = startDaemon(
    'unshare',
    [...NAMESPACES, './node', 'inside.js', String(plane.port), address, ...flags],
    {
      cwd: dir,
      env: { PATH: systemPath, HOME: dir },
      ...owner,
    },
  );

  async function stop() {
    await sandbox.stop();
    await relay.stop();
  }

  return { ...sandbox, certificateFile: join(dir, 'pki/kubelet-client-current.pem'), stop };
}
