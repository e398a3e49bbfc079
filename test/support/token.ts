import { PARTITIONS } from './aws/partitions.ts';
import { amzDate, encodeQuery, sign } from './aws/sigv4.ts';

const PREFIX = 'k8s-aws-v1.';

/**
 * A bearer token as `aws eks get-token` makes it. Each `nonce` below 500,000 gives a distinct valid token for one
 * `date`. `params` are signed with the rest, and an undefined one is left out; `headers` are further signed headers.
 */
export function makeToken(credentials, options) {
  const partition = PARTITIONS[credentials.arn?.split(':')[1] ?? 'aws'];
  const { clusterID, region = partition.region, host = `sts.${region}.${partition.suffix}` } = options;
  const { date = Date.now(), nonce, expires = nonce === undefined ? 60 : 1 + (nonce % 900), params } = options;
  const time = amzDate(date - Math.floor((nonce ?? 0) / 900) * 1000);
  const scope = `${time.slice(0, 8)}/${region}/sts/aws4_request`;
  const headers = { host, 'x-k8s-aws-id': clusterID, ...options.headers };
  const signedHeaders = Object.keys(headers).sort();
  const query = Object.entries({
    Action: 'GetCallerIdentity',
    Version: '2011-06-15',
    'X-Amz-Algorithm': 'AWS4-HMAC-SHA256',
    'X-Amz-Credential': `${credentials.accessKeyId}/${scope}`,
    'X-Amz-Date': time,
    'X-Amz-Expires': String(expires),
    'X-Amz-SignedHeaders': signedHeaders.join(';'),
    'X-Amz-Security-Token': credentials.sessionToken,
    ...params,
  }).filter(([, value]) => value !== undefined);
  const request = { method: 'GET', path: '/', query, headers, body: '' };
  const signature = sign(request, { secret: credentials.secretAccessKey, time, scope, signedHeaders });
  return tokenFromURL(`https://${host}/?${encodeQuery(query).join('&')}&X-Amz-Signature=${signature}`);
}

export const tokenFromURL = (url) => PREFIX + Buffer.from(url).toString('base64url');

export const urlOfToken = (token) => Buffer.from(token.slice(PREFIX.length), 'base64url').toString();

/** Edits a token's URL after signing. By default it changes one digit of the signature. */
export function tamper(token, edit = (url) => url.slice(0, -1) + (url.endsWith('0') ? '1' : '0')) {
  return tokenFromURL(edit(urlOfToken(token)));
}
