import { statSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { stringify } from 'yaml';
import type { Settings } from '../../config/schema.ts';
import { messageOf } from '../../core/text.ts';
import { UserError } from '../../core/user-error.ts';
import { readTextIfPresent, writeAtomically } from '../../platform/files.ts';
import type { KeyPair } from './key-pair.ts';

export const base64 = (text: string): string => Buffer.from(text).toString('base64');

export function hostAndPort({ hostname, port }: Pick<Settings, 'hostname' | 'port'>): string {
  return `${isIPv6(hostname) ? `[${hostname}]` : hostname}:${port}`;
}

/** The file behind kube-apiserver's --authentication-token-webhook-config-file. */
export function writeWebhookKubeconfig(settings: Settings, authority: string, client: KeyPair | undefined): void {
  const cluster = {
    server: `https://${hostAndPort(settings)}/authenticate`,
    'certificate-authority-data': base64(authority),
  };
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'kube-iam-authenticator', cluster }],
    users: [{ name: 'apiserver', user: client ? kubeconfigUser(client) : {} }],
    contexts: [{ name: 'webhook', context: { cluster: 'kube-iam-authenticator', user: 'apiserver' } }],
    'current-context': 'webhook',
  };
  writeForApiserver(settings.generateKubeconfig, kubeconfig, client ? 0o600 : 0o644);
}

function kubeconfigUser({ cert, key }: KeyPair): object {
  return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
}

function writeForApiserver(path: string, content: object, mode: number): void {
  const text = stringify(content, { lineWidth: 0 });
  try {
    // A full or read-only disk must not stop a start that has nothing new to write.
    if (readTextIfPresent(path) !== text || (statSync(path).mode & ~mode & 0o077) !== 0)
      writeAtomically(path, text, mode);
  } catch (error) {
    throw new UserError(`cannot write ${path}: ${messageOf(error)}`);
  }
}
