import { existsSync } from 'node:fs';
import { isClusterBackend, type BackendName } from '../core/backends.ts';
import type { Settings } from './schema.ts';

/** What the server lacks in order to run these backends. */
export function backendProblems(
  order: readonly BackendName[],
  { kubeconfig, master, dynamicfilepath }: Settings,
): string[] {
  const problems =
    order.includes('DynamicFile') && !dynamicfilepath ? ['the DynamicFile backend needs dynamicfilepath'] : [];
  const inCluster = order.find(isClusterBackend);
  if (inCluster && kubeconfig && !existsSync(kubeconfig)) problems.push(`the kubeconfig ${kubeconfig} does not exist`);
  if (inCluster && !kubeconfig && !master && !process.env.KUBERNETES_SERVICE_HOST) {
    problems.push(`the ${inCluster} backend needs the cluster: pass --kubeconfig, or run in a pod`);
  }
  return problems;
}
