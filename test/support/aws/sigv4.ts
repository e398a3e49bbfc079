import { createHash, createHmac } from 'node:crypto';

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const hmac = (key, text) => createHmac('sha256', key).update(text).digest();
const encode = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`);

export const amzDate = (ms) => new Date(ms).toISOString().replace(/[-:]|\.\d+/g, '');

export const parseAmzDate = (text) =>
  Date.parse(text.replace(/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/, '$1-$2-$3T$4:$5:$6Z'));

export const encodeQuery = (pairs) => pairs.map(([name, value]) => `${encode(name)}=${encode(value)}`);

const signingKeys = new Map();

function signingKey(secret, scope) {
  const id = `${secret}/${scope}`;
  if (signingKeys.size > 100_000) signingKeys.clear();
  if (!signingKeys.has(id)) signingKeys.set(id, scope.split('/').reduce(hmac, `AWS4${secret}`));
  return signingKeys.get(id);
}

export function sign({ method, path, query, headers, body }, { secret, time, scope, signedHeaders }) {
  const canonical = [
    method,
    path,
    encodeQuery(query.toSorted(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0))).join('&'),
    ...signedHeaders.map((name) => `${name}:${(headers[name] ?? '').trim().replace(/\s+/g, ' ')}`),
    '',
    signedHeaders.join(';'),
    sha256(body),
  ].join('\n');
  return hmac(signingKey(secret, scope), `AWS4-HMAC-SHA256\n${time}\n${scope}\n${sha256(canonical)}`).toString('hex');
}
