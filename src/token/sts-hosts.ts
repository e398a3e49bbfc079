import type { Partition } from '../core/partitions.ts';

export const GLOBAL_STS_HOST = 'sts.amazonaws.com';

export interface HostRules {
  readonly partition: Partition;
  readonly extraHosts: readonly string[];
}

/** The region that an allowed STS host serves ("global" and "custom" where it names none), or undefined. */
export function stsRegionOf(host: string, { partition, extraHosts }: HostRules): string | undefined {
  if (host === GLOBAL_STS_HOST && partition.id === 'aws') return 'global';
  const [, region = '', suffix = ''] = /^sts(?:-fips)?\.([^.]+)\.(.+)$/.exec(host) ?? [];
  if (partition.suffixes.includes(suffix) && partition.regionShape.test(region)) return region;
  return extraHosts.includes(host) ? 'custom' : undefined;
}
