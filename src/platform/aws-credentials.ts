import { fromEnv, fromNodeProviderChain } from '@aws-sdk/credential-providers';
import type { AwsCredentialIdentityProvider } from '@smithy/types';

export const hasKeysInEnvironment = (): boolean =>
  Boolean(process.env.AWS_ACCESS_KEY_ID && process.env.AWS_SECRET_ACCESS_KEY);

/** The SDK's default chain, except that keys in the environment beat AWS_PROFILE, as in the Go tool and the AWS CLI. */
export function defaultCredentials(
  options: Parameters<typeof fromNodeProviderChain>[0],
): AwsCredentialIdentityProvider {
  return hasKeysInEnvironment() ? fromEnv() : fromNodeProviderChain(options);
}
