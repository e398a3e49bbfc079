import { getProfileName, parseKnownFiles } from '@smithy/core/config';
import type { AwsCredentialIdentity } from '@smithy/types';
import { messageOf } from '../../core/text.ts';
import { UserError } from '../../core/user-error.ts';
import { defaultCredentials, hasKeysInEnvironment } from '../../platform/aws-credentials.ts';
import type { SdkTransport } from '../../platform/sdk-transport.ts';
import type { CredentialCache } from './credential-cache.ts';
import type { RoleRequest } from './role.ts';

interface CredentialRequest {
  readonly role: RoleRequest | undefined;
  readonly region: string | undefined;
  readonly cache: CredentialCache;
  readonly askMfaCode: (serial: string) => Promise<string>;
}

const AWS_CALL_TIMEOUT_MS = 15_000;
const IDENTITY_VARIABLES = /^AWS_(ACCESS_KEY_ID|ROLE_|WEB_IDENTITY_|CONTAINER_CREDENTIALS_|EC2_METADATA_SERVICE_)/;
const SOURCE_VARIABLES = /^AWS_(WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_)/;
const PROFILE_SOURCES = /^(aws_access_key_id|role_arn|credential_process|sso_account_id|sso_role_name|login_session)$/;

// kubectl starts us on every run, and most runs call nobody, so the network code is loaded only when used.
const lazyTransport: SdkTransport = {
  async handle(request) {
    const { awsNetwork } = await import('../../platform/aws-network.ts');
    const { sdkTransport } = await import('../../platform/sdk-transport.ts');
    const pool = awsNetwork(process.env)();
    return sdkTransport(pool, AWS_CALL_TIMEOUT_MS)
      .handle(request)
      .finally(() => void pool.destroy());
  },
  updateHttpClientConfig: () => undefined,
  httpHandlerConfigs: () => ({}),
};

/** The credentials that sign a token: the default chain's, or those of a role assumed with them. */
export async function signingCredentials({
  role,
  region = 'us-east-1',
  cache,
  askMfaCode,
}: CredentialRequest): Promise<AwsCredentialIdentity> {
  const source = await describeSource();

  async function fromChain(): Promise<AwsCredentialIdentity> {
    // As a parent's setting, the region reaches STS without overriding an SSO session's own.
    const options = {
      mfaCodeProvider: askMfaCode,
      clientConfig: { requestHandler: lazyTransport },
      parentClientConfig: { region },
    };
    // When a profile fails, the chain goes on to the instance role, and would quietly sign in as someone else.
    const provider =
      !hasKeysInEnvironment() && (await profileHasCredentials())
        ? (await import('../../platform/aws-providers.ts')).fromIni(options)
        : defaultCredentials(options);
    return provider().catch(explainFailure);
  }
  const own = (): Promise<AwsCredentialIdentity> => (hasKeysInEnvironment() ? fromChain() : cache(source, fromChain));
  if (!role) return own();

  return cache({ source, role }, async () => {
    const { assumeRequestedRole } = await import('./role.ts');
    return assumeRequestedRole(role, { credentials: await own(), region, requestHandler: lazyTransport });
  });
}

/** Whether nothing is set up that comes before the instance role. */
export async function usesInstanceRole(): Promise<boolean> {
  const elsewhere = Object.entries(process.env).some(([name, value]) => value && SOURCE_VARIABLES.test(name));
  return !elsewhere && !hasKeysInEnvironment() && !(await profileHasCredentials());
}

async function profileHasCredentials(): Promise<boolean> {
  const profile = (await parseKnownFiles({}))[getProfileName({})] ?? {};
  return Object.keys(profile).some((key) => PROFILE_SOURCES.test(key));
}

/** Changes whenever the chain could yield someone else, so that an edited profile never gets another's credentials. */
async function describeSource(): Promise<object> {
  const profiles = await parseKnownFiles({});
  const used = new Map<string, object | undefined>();
  for (
    let name: string | undefined = getProfileName({});
    name && !used.has(name);
    name = profiles[name]?.source_profile
  ) {
    used.set(name, profiles[name]);
  }
  const variables = Object.entries(process.env).filter(([name]) => IDENTITY_VARIABLES.test(name));
  if (process.env.AWS_PROFILE && !hasKeysInEnvironment() && !profiles[process.env.AWS_PROFILE]) {
    // The chain would go on to the instance role, and quietly sign in as someone else.
    throw new UserError(
      `the AWS profile ${process.env.AWS_PROFILE} does not exist; fix AWS_PROFILE, or run "aws configure"`,
    );
  }
  return { profiles: [...used], variables: variables.sort() };
}

function explainFailure(error: unknown): never {
  if (error instanceof UserError) throw error;
  if (messageOf(error) === 'Could not load credentials from any providers') {
    throw new UserError('no AWS credentials were found; set AWS_PROFILE, or run "aws sso login" or "aws configure"');
  }
  // A signature error goes on to quote the request, session token and all.
  throw new UserError(`cannot get AWS credentials: ${messageOf(error).split('\n')[0]}`);
}
