import {
  loadConfig,
  NODE_USE_DUALSTACK_ENDPOINT_CONFIG_OPTIONS,
  NODE_USE_FIPS_ENDPOINT_CONFIG_OPTIONS,
} from '@smithy/core/config';
import { partitionOfRegion } from '../../core/partitions.ts';
import { quote } from '../../core/text.ts';
import { UserError } from '../../core/user-error.ts';
import { GLOBAL_STS_HOST } from '../sts-hosts.ts';
import type { StsEndpoint } from './presign.ts';

/** The STS host to sign for, by the SDK's usual settings. With no region, the global one. */
export async function stsEndpoint(region: string | undefined): Promise<StsEndpoint> {
  if (region === undefined || region === 'aws-global') return { host: GLOBAL_STS_HOST, region: 'us-east-1' };
  const partition = partitionOfRegion(region);
  if (!partition) throw new UserError(`${quote(region)} is not an AWS region; pass one such as --region us-west-2`);

  // A VPC endpoint, for a server that lists it in extraSTSHosts. A token can name no port.
  const custom = /^https:\/\/([a-z0-9.-]+)\/?$/.exec(process.env.AWS_ENDPOINT_URL_STS ?? '')?.[1];
  if (custom) return { host: custom, region };

  const dualStack = await loadConfig(NODE_USE_DUALSTACK_ENDPOINT_CONFIG_OPTIONS)();
  // GovCloud's plain hosts are its FIPS hosts.
  const fips =
    (await loadConfig(NODE_USE_FIPS_ENDPOINT_CONFIG_OPTIONS)()) && (dualStack || partition.id !== 'aws-us-gov');
  return { host: `${fips ? 'sts-fips' : 'sts'}.${region}.${partition.suffixes[dualStack ? 1 : 0]}`, region };
}
