import { AWS_AUTH } from '../core/resources.ts';
import { KubeError, type KubeClient, type KubeObject } from './client.ts';
import type { Collection } from './watch.ts';

export interface ConfigMap extends KubeObject {
  readonly data?: Readonly<Record<string, string>>;
}

export const AWS_AUTH_COLLECTION: Collection = {
  path: `/api/v1/namespaces/${AWS_AUTH.namespace}/configmaps`,
  // RBAC that is limited to one name allows list and watch only with this selector.
  fieldSelector: `metadata.name=${AWS_AUTH.name}`,
};

export async function getAwsAuth(client: KubeClient): Promise<ConfigMap | undefined> {
  try {
    return await client.request<ConfigMap>('GET', `${AWS_AUTH_COLLECTION.path}/${AWS_AUTH.name}`);
  } catch (error) {
    if (error instanceof KubeError && error.status === 404) return undefined;
    throw error;
  }
}
