import type { AwsCredentialIdentity, AwsCredentialIdentityProvider } from '@smithy/types';
import type { fromNodeProviderChain } from './aws-providers.ts';

export const hasKeysInEnvironment = (): boolean => keysInEnvironment() !== undefined;

/** The SDK's default chain, except that keys in the environment beat AWS_PROFILE, as in the Go tool and the AWS CLI. */
export function defaultCredentials(
  options: Parameters<typeof fromNodeProviderChain>[0],
): AwsCredentialIdentityProvider {
  let chain: Promise<AwsCredentialIdentityProvider> | undefined;
  return async (properties) => {
    const keys = keysInEnvironment();
    if (keys) return keys;
    chain ??= import('./aws-providers.ts').then((providers) => providers.fromNodeProviderChain(options));
    return (await chain)(properties);
  };
}

// Read here, so that `token` need not load the SDK's providers for them.
function keysInEnvironment(): AwsCredentialIdentity | undefined {
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN, AWS_CREDENTIAL_EXPIRATION } = process.env;
  if (!AWS_ACCESS_KEY_ID || !AWS_SECRET_ACCESS_KEY) return undefined;
  const end = Date.parse(AWS_CREDENTIAL_EXPIRATION ?? '');
  return {
    accessKeyId: AWS_ACCESS_KEY_ID,
    secretAccessKey: AWS_SECRET_ACCESS_KEY,
    ...(AWS_SESSION_TOKEN ? { sessionToken: AWS_SESSION_TOKEN } : {}),
    ...(Number.isNaN(end) ? {} : { expiration: new Date(end) }),
  };
}
