import { IDENTITY_MAPPING } from '../core/resources.ts';
import type { KubeObject } from './client.ts';
import type { Collection } from './watch.ts';

export interface ObjectCondition {
  readonly type: string;
  readonly status: 'True' | 'False';
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration?: number;
  readonly lastTransitionTime?: string;
}

export interface IdentityMapping extends KubeObject {
  readonly spec?: { readonly arn?: string };
  readonly status?: { readonly canonicalARN?: string; readonly conditions?: readonly ObjectCondition[] };
}

export const IDENTITY_MAPPINGS: Collection = {
  path: `/apis/${IDENTITY_MAPPING.group}/${IDENTITY_MAPPING.version}/${IDENTITY_MAPPING.plural}`,
};
