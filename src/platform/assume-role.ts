import { AssumeRoleCommand, type AssumeRoleRequest, type STSClient } from '@aws-sdk/client-sts';
import type { AwsCredentialIdentity } from '@smithy/types';

export async function assumeRole(client: STSClient, request: AssumeRoleRequest): Promise<AwsCredentialIdentity> {
  const { Credentials } = await client.send(new AssumeRoleCommand(request));
  const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = Credentials ?? {};
  if (!AccessKeyId || !SecretAccessKey || !Expiration) {
    throw Object.assign(new Error('STS sent no credentials'), { code: 'NoCredentialsInReply' });
  }
  return {
    accessKeyId: AccessKeyId,
    secretAccessKey: SecretAccessKey,
    sessionToken: SessionToken,
    expiration: Expiration,
  };
}
