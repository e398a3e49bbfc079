import type { KubeConfig } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { codeOf, messageOf } from '../core/text.ts';
import { UserError } from '../core/user-error.ts';

export interface ClusterAccess {
  readonly kubeconfig?: string;
  /** Replaces the kubeconfig's server address. */
  readonly master?: string;
}

interface KubeconfigFile {
  users?: { user?: { tokenFile?: string; 'auth-provider'?: object } }[];
}

/** The credentials in a kubeconfig file or, without one, the pod's own. */
export async function loadKubeconfig({ kubeconfig, master }: ClusterAccess): Promise<KubeConfig> {
  // The package's main module would load its whole generated API.
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  if (kubeconfig) {
    try {
      config.loadFromString(withTokenFiles(kubeconfig));
      config.makePathsAbsolute(dirname(resolve(kubeconfig)));
    } catch (error) {
      // A parser's message quotes the file, which holds secrets.
      const cause = codeOf(error)?.startsWith('E') ? messageOf(error) : 'it is not a valid kubeconfig';
      throw new UserError(`cannot read the kubeconfig ${kubeconfig}: ${cause}`);
    }
  } else if (process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
  } else if (master) {
    config.loadFromClusterAndUser(
      { name: 'master', server: master, skipTLSVerify: master.startsWith('http:') },
      { name: 'anonymous' },
    );
  } else {
    throw new UserError('cannot reach the cluster: pass --kubeconfig, or run in a pod');
  }

  const current = config.getCurrentCluster();
  if (!current) throw new UserError(`the kubeconfig ${kubeconfig} has no current context with a cluster`);
  if (master) config.clusters = config.clusters.map((cluster) => ({ ...cluster, server: master }));
  return config;
}

/** The library misses kubectl's `tokenFile`, but follows a rotating file under `auth-provider`. */
function withTokenFiles(path: string): string {
  const file = parse(readFileSync(path, 'utf8'), { merge: true, logLevel: 'error' }) as KubeconfigFile;
  for (const { user } of file.users ?? []) {
    if (!user?.tokenFile) continue;
    user['auth-provider'] = { name: 'tokenFile', config: { tokenFile: resolve(dirname(path), user.tokenFile) } };
  }
  return JSON.stringify(file);
}
