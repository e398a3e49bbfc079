import { Denied } from '../core/reasons.ts';
import { quote } from '../core/text.ts';
import { CLUSTER_ID_HEADER, MAX_TOKEN_LENGTH, TOKEN_LIFETIME_MS, TOKEN_PREFIX } from './format.ts';
import { invalidParameter, readParameters, writeParameters } from './parameters.ts';
import { stsRegionOf, type HostRules } from './sts-hosts.ts';

/** The STS request that a token stands for, rebuilt from its checked parts. */
export interface PresignedCall {
  readonly host: string;
  readonly path: string;
  readonly stsRegion: string;
  readonly signingRegion: string;
  readonly accessKeyID: string;
  readonly sessionToken: string | undefined;
  readonly expiresAt: number;
}

const malformed = (message: string): Denied => new Denied('token_malformed', message);

/** Judges the raw text throughout: `new URL` would quietly drop tabs, `:443` and dot segments. */
export function parseToken(token: string, rules: HostRules, now: number): PresignedCall {
  const { host, query } = splitUrl(decode(token));
  const stsRegion = stsRegionOf(host, rules);
  if (stsRegion === undefined) {
    throw new Denied(
      'token_host_not_allowed',
      `${quote(host, 80)} is not an STS host of partition ${rules.partition.id}`,
    );
  }

  const parameters = readParameters(query);
  checkSignedHeaders(parameters['X-Amz-SignedHeaders']);
  const signedAt = readDate(parameters['X-Amz-Date']);
  checkAge(now - signedAt);

  const [accessKeyID = '', , signingRegion = ''] = parameters['X-Amz-Credential'].split('/');
  return {
    host,
    path: `/?${writeParameters(parameters)}`,
    stsRegion,
    signingRegion,
    accessKeyID,
    sessionToken: parameters['X-Amz-Security-Token'],
    expiresAt: signedAt + TOKEN_LIFETIME_MS,
  };
}

function decode(token: string): string {
  if (token.length > MAX_TOKEN_LENGTH) {
    throw new Denied('token_too_large', `the token has ${token.length} characters; the limit is ${MAX_TOKEN_LENGTH}`);
  }
  if (!token.startsWith(TOKEN_PREFIX)) throw malformed(`the token does not start with ${TOKEN_PREFIX}`);

  // Node's decoder skips junk, so only text that encodes back to itself is accepted.
  const encoded = token.slice(TOKEN_PREFIX.length);
  const bytes = Buffer.from(encoded, 'base64url');
  const plain = bytes.toString('base64url');
  if (encoded !== plain && encoded !== plain.padEnd(Math.ceil(plain.length / 4) * 4, '=')) {
    throw malformed('the token is not strict base64url');
  }
  return bytes.toString('latin1');
}

function splitUrl(url: string): { host: string; query: string } {
  if (/[^\x21-\x7e]/.test(url)) throw malformed('the URL holds a space, a control character or non-ASCII text');
  if (!url.startsWith('https://')) throw malformed('the URL must start with https://');
  if (url.includes('#')) throw malformed('the URL must have no fragment');
  const queryStart = url.indexOf('?');
  if (queryStart < 0) throw malformed('the URL has no query');

  const host = url.slice('https://'.length, url[queryStart - 1] === '/' ? queryStart - 1 : queryStart);
  if (host.includes('/')) throw malformed('the URL must have no path but /');
  if (/[@:]/.test(host)) throw malformed('the URL must have no user info or port');
  return { host, query: url.slice(queryStart + 1) };
}

function checkSignedHeaders(text: string): void {
  if (text === `host;${CLUSTER_ID_HEADER}`) return;
  const others = text.split(';').filter((name) => name !== 'host' && name !== CLUSTER_ID_HEADER);
  const also = others.length > 0 ? `, but the token signs ${quote(others.join(';'), 80)}` : '';
  throw new Denied('token_signed_headers_invalid', `the signed headers must be host;${CLUSTER_ID_HEADER}${also}`);
}

function readDate(text: string): number {
  const part = (start: number, length = 2): number => Number(text.slice(start, start + length));
  const date = new Date(Date.UTC(part(0, 4), part(4) - 1, part(6), part(9), part(11), part(13)));
  // A part that is out of range spills into the next larger one.
  const real =
    date.getUTCMonth() + 1 === part(4) && date.getUTCHours() === part(9) && date.getUTCMinutes() === part(11);
  if (!real) throw invalidParameter('X-Amz-Date is not a real date');
  return date.getTime();
}

function checkAge(ageMs: number): void {
  if (Math.abs(ageMs) <= TOKEN_LIFETIME_MS) return;
  const seconds = Math.ceil(Math.abs(ageMs) / 1000);
  const limit = `the limit is ${TOKEN_LIFETIME_MS / 1000} s, so check both clocks`;
  throw ageMs > 0
    ? new Denied('token_expired', `the token was signed ${seconds} s ago; ${limit}`)
    : new Denied('token_not_yet_valid', `the token is dated ${seconds} s in the future; ${limit}`);
}
