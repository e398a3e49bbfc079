import type { KubeObject } from './client.ts';
import type { Collection } from './watch.ts';

export interface IdentityMapping extends KubeObject {
  readonly spec?: { readonly arn?: string };
  readonly status?: { readonly canonicalARN?: string };
}

export const IDENTITY_MAPPING = {
  group: 'iamauthenticator.k8s.aws',
  version: 'v1alpha1',
  kind: 'IAMIdentityMapping',
  plural: 'iamidentitymappings',
} as const;

export const IDENTITY_MAPPINGS: Collection = {
  path: `/apis/${IDENTITY_MAPPING.group}/${IDENTITY_MAPPING.version}/${IDENTITY_MAPPING.plural}`,
};
