import { Sha256 } from '@smithy/core/checksum';
import { SignatureV4 } from '@smithy/signature-v4';
import type { AwsCredentialIdentity } from '@smithy/types';
import { CLUSTER_ID_HEADER, TOKEN_LIFETIME_MS, TOKEN_PREFIX } from '../format.ts';

export interface StsEndpoint {
  readonly host: string;
  readonly region: string;
}

export interface Token {
  readonly token: string;
  readonly expiresAt: Date;
}

// STS ignores this, but old servers refuse more.
const STATED_EXPIRY_SECONDS = 60;
const CLOCK_MARGIN_MS = 60_000;

/** Signs a GetCallerIdentity call for one cluster. Needs no network. */
export async function presign(
  credentials: AwsCredentialIdentity,
  { host, region }: StsEndpoint,
  clusterID: string,
  now: Date,
): Promise<Token> {
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256: Sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname: host,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host, [CLUSTER_ID_HEADER]: clusterID },
    },
    { signingDate: now, expiresIn: STATED_EXPIRY_SECONDS },
  );
  const url = `https://${host}/?${new URLSearchParams(query as Record<string, string>).toString()}`;
  const end = Math.min(
    now.getTime() + TOKEN_LIFETIME_MS - CLOCK_MARGIN_MS,
    credentials.expiration?.getTime() ?? Infinity,
  );
  return { token: TOKEN_PREFIX + Buffer.from(url).toString('base64url'), expiresAt: new Date(end) };
}
