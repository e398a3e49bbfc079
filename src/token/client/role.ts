import { GetCallerIdentityCommand, STSClient, type STSClientConfig } from '@aws-sdk/client-sts';
import type { AwsCredentialIdentity } from '@smithy/types';
import { UserError } from '../../core/user-error.ts';
import { assumeRole } from '../../platform/assume-role.ts';
import { classifyFailure } from '../../platform/aws-failure.ts';

export interface RoleRequest {
  readonly arn: string;
  readonly externalID: string | undefined;
  readonly sessionName: string | undefined;
  readonly forwardSessionName: boolean;
}

export async function assumeRequestedRole(role: RoleRequest, config: STSClientConfig): Promise<AwsCredentialIdentity> {
  const client = new STSClient(config);
  try {
    const caller = role.forwardSessionName ? await client.send(new GetCallerIdentityCommand()) : undefined;
    const RoleSessionName = caller?.UserId?.split(':')[1] ?? role.sessionName ?? `kube-iam-authenticator-${Date.now()}`;
    return await assumeRole(client, { RoleArn: role.arn, ExternalId: role.externalID, RoleSessionName });
  } catch (error) {
    const { kind, code } = classifyFailure(error);
    const hint = kind === 'refused' ? "; check your credentials, the role's trust policy and the external id" : '';
    throw new UserError(`cannot assume ${role.arn}: ${code}${hint}`);
  }
}
