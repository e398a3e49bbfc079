import type { BackendName } from '../../core/backends.ts';
import { AWS_AUTH } from '../../core/resources.ts';
import type { Source } from '../../guard/read-input.ts';
import type { RbacSubject } from '../../guard/unbound.ts';
import { getAwsAuth } from '../../kube/aws-auth.ts';
import { KubeError, type KubeClient } from '../../kube/client.ts';
import { IDENTITY_MAPPINGS, type IdentityMapping } from '../../kube/identity-mappings.ts';
import { list } from '../../kube/watch.ts';
import { readConfigMapData } from '../../mapping/document.ts';
import { treeOf } from '../../mapping/tree.ts';
import { identityMappingDocument } from '../../sources/crd.ts';
import { printError } from '../output.ts';

/** The cluster's backends in `order`. Without an order: aws-auth, and any IAMIdentityMappings that we may see. */
export async function readCluster(cluster: KubeClient, order: readonly BackendName[] | undefined): Promise<Source[]> {
  const sources: Source[] = [];
  if (order?.includes('EKSConfigMap') ?? true) {
    const configMap = await getAwsAuth(cluster);
    const file = `${AWS_AUTH.namespace}/${AWS_AUTH.name}`;
    if (!configMap) printError(`warning: the ConfigMap ${file} does not exist`);
    const data = treeOf(configMap?.data ?? {});
    const keys = new Map(data.kind === 'map' ? data.pairs.map((pair) => [pair.name, pair]) : []);
    sources.push({ backend: 'EKSConfigMap', file, keys, document: readConfigMapData(configMap?.data ?? {}) });
  }
  if (order?.includes('CRD') ?? true) {
    try {
      const { items } = await list<IdentityMapping>(cluster, IDENTITY_MAPPINGS);
      sources.push({ backend: 'CRD', file: 'iamidentitymappings', document: identityMappingDocument(items) });
    } catch (error) {
      if (!(error instanceof KubeError) || !(error.status === 404 || (error.status === 403 && !order))) throw error;
      if (error.status === 403)
        printError('warning: you may not list IAMIdentityMappings, so any that exist are left out');
    }
  }
  return sources;
}

export async function readRbacSubjects(cluster: KubeClient): Promise<RbacSubject[]> {
  const bindings = await Promise.all(
    ['clusterrolebindings', 'rolebindings'].map((kind) =>
      list<{ subjects?: RbacSubject[] }>(cluster, { path: `/apis/rbac.authorization.k8s.io/v1/${kind}` }),
    ),
  );
  return bindings.flatMap(({ items }) => items.flatMap(({ subjects = [] }) => subjects));
}
