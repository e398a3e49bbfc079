import { loadConfig, NODE_REGION_CONFIG_FILE_OPTIONS, NODE_REGION_CONFIG_OPTIONS } from '@smithy/core/config';

const METADATA_TIMEOUT_MS = 1000;
const RETRY_AFTER_MS = 5000;

const fromSettings = (fallback: () => Promise<string | undefined>): (() => Promise<string | undefined>) =>
  loadConfig(
    {
      environmentVariableSelector: (env) => env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined,
      configFileSelector: NODE_REGION_CONFIG_OPTIONS.configFileSelector,
      default: fallback,
    },
    NODE_REGION_CONFIG_FILE_OPTIONS,
  );

/** The region from the environment, then the profile. */
export const configuredRegion = (): Promise<string | undefined> => fromSettings(() => Promise.resolve(undefined))();

/** The configured region, or else the instance's. A miss is soon tried again. */
export function ownRegion(): () => Promise<string | undefined> {
  const region = fromSettings(regionFromMetadata);
  let retryAt = 0;
  return async () => {
    try {
      return performance.now() < retryAt ? undefined : await region();
    } catch {
      retryAt = performance.now() + RETRY_AFTER_MS;
      return undefined;
    }
  };
}

// The SDK's own fallback takes AWS_EC2_METADATA_DISABLED=false for true, and remembers one slow reply for a minute.
async function regionFromMetadata(): Promise<string> {
  const disabled = process.env.AWS_EC2_METADATA_DISABLED;
  if (disabled && disabled !== 'false') throw new Error('instance metadata is turned off');
  const { MetadataService } = await import('@aws-sdk/ec2-metadata-service');
  const metadata = new MetadataService({ httpOptions: { timeout: METADATA_TIMEOUT_MS }, retries: 0 });
  return (await metadata.request('/latest/meta-data/placement/region', {})).trim();
}
