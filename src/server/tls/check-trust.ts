import type { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { readTextIfPresent } from '../../platform/files.ts';
import { certificatesIn, hasExpired } from './key-pair.ts';
import type { TlsMaterial } from './material.ts';

type Section = Partial<Record<string, string>>;

interface Kubeconfig {
  'current-context'?: string;
  contexts?: { name: string; context: Section }[];
  clusters?: { name: string; cluster: Section }[];
  users?: { name: string; user?: Section }[];
}

/** Why an apiserver that loads this webhook kubeconfig could not talk to us. Its clients would only ever see 401. */
export function trustProblems(path: string, { serving, clientAuthorities }: TlsMaterial): string[] {
  const embedded = (section: Section, field: string): X509Certificate[] => {
    const [data, file = ''] = [section[`${field}-data`], section[field]];
    return certificatesIn(
      data || !file
        ? Buffer.from(data ?? '', 'base64').toString()
        : (readTextIfPresent(resolve(dirname(path), file)) ?? ''),
    );
  };

  try {
    const text = readTextIfPresent(path);
    if (text === undefined) return ['it does not exist here, so it cannot be checked'];
    const { cluster, user } = currentContext(parse(text, { logLevel: 'error' }) as Kubeconfig);
    const chain = certificatesIn(serving.cert);
    const host = cluster['tls-server-name'] ?? new URL(cluster.server ?? '').hostname.replace(/^\[|\]$/g, '');
    const problems: string[] = [];

    if (cluster['insecure-skip-tls-verify'])
      problems.push('it skips TLS verification, so whoever takes the port can admit anyone');
    else if (!chainsTo(chain, embedded(cluster, 'certificate-authority')))
      problems.push('it does not trust the serving certificate');
    if (!(isIP(host) ? chain[0]?.checkIP(host) : chain[0]?.checkHost(host, { subject: 'never' }))) {
      problems.push(`the serving certificate is not valid for ${host}`);
    }
    if (chain.some(hasExpired)) problems.push('the serving certificate has expired');
    if (
      clientAuthorities !== undefined &&
      !user.exec &&
      !chainsTo(embedded(user, 'client-certificate'), certificatesIn(clientAuthorities))
    ) {
      problems.push('it has no client certificate that the server trusts');
    }
    return problems;
  } catch {
    // A parser's message quotes the file, which can hold a key.
    return ['it cannot be read as a kubeconfig'];
  }
}

function currentContext(kubeconfig: Kubeconfig): { cluster: Section; user: Section } {
  const context = kubeconfig.contexts?.find(({ name }) => name === kubeconfig['current-context'])?.context;
  return {
    cluster: kubeconfig.clusters?.find(({ name }) => name === context?.cluster)?.cluster ?? {},
    user: kubeconfig.users?.find(({ name }) => name === context?.user)?.user ?? {},
  };
}

function chainsTo([certificate, ...rest]: readonly X509Certificate[], anchors: readonly X509Certificate[]): boolean {
  if (!certificate) return false;
  const signedBy = (issuer: X509Certificate): boolean =>
    certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey);
  if (anchors.some((anchor) => anchor.raw.equals(certificate.raw) || signedBy(anchor))) return true;
  return rest[0] !== undefined && signedBy(rest[0]) && chainsTo(rest, anchors);
}
