import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '../../support/scratch.ts';

const FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';
const MOUNT_THEN_RUN = `mount -t tmpfs tmpfs /var/run && mkdir -p ${FOLDER} && mount --bind "$0" ${FOLDER} && exec "$@"`;

/**
 * What a pod with that service account is given. Put `prefix` before a command, and it finds the files in their usual
 * place, in a mount namespace of its own.
 */
export async function podEnvironment(plane, { name, namespace, port = plane.port }) {
  const dir = scratchDir();
  chmodSync(dir, 0o755);
  const token = await plane.admin.run(['create', 'token', name, `--namespace=${namespace}`]);
  writeFileSync(join(dir, 'token'), token.trim());
  writeFileSync(join(dir, 'ca.crt'), plane.ca.cert);
  writeFileSync(join(dir, 'namespace'), namespace);

  return {
    mount: { source: dir, target: FOLDER },
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port) },
    prefix: ['unshare', '--user', '--map-root-user', '--mount', 'sh', '-c', MOUNT_THEN_RUN, dir],
  };
}
