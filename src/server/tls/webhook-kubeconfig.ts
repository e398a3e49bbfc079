import { isIPv6 } from 'node:net';
import { stringify } from 'yaml';
import { messageOf } from '../../core/text.ts';
import { UserError } from '../../core/user-error.ts';
import { readTextIfPresent, writeAtomically } from '../../platform/files.ts';

export function serverUrl(hostname: string, port: number): string {
  return `https://${isIPv6(hostname) ? `[${hostname}]` : hostname}:${port}`;
}

/** The file behind kube-apiserver's --authentication-token-webhook-config-file. */
export function writeWebhookKubeconfig(path: string, url: string, authority: string): void {
  const cluster = {
    server: `${url}/authenticate`,
    'certificate-authority-data': Buffer.from(authority).toString('base64'),
  };
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'kube-iam-authenticator', cluster }],
    users: [{ name: 'apiserver', user: {} }],
    contexts: [{ name: 'webhook', context: { cluster: 'kube-iam-authenticator', user: 'apiserver' } }],
    'current-context': 'webhook',
  };
  const text = stringify(kubeconfig, { lineWidth: 0 });
  try {
    // A full or read-only disk must not stop a start that has nothing new to write.
    if (readTextIfPresent(path) !== text) writeAtomically(path, text, 0o644);
  } catch (error) {
    throw new UserError(`cannot write the webhook kubeconfig ${path}: ${messageOf(error)}`);
  }
}
