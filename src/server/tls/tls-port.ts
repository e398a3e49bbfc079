import type { RequestListener } from 'node:http';
import https from 'node:https';
import type { SecureContextOptions } from 'node:tls';
import type { Settings } from '../../config/schema.ts';
import { messageOf } from '../../core/text.ts';
import type { Logger } from '../../platform/log.ts';
import { watchFiles } from '../../platform/watch-files.ts';
import { HTTP_LIMITS, listen } from '../listen.ts';
import { trustProblems } from './check-trust.ts';
import { certificatesIn } from './key-pair.ts';
import { ensureCertificates, issuedClient, readTlsMaterial, type TlsMaterial } from './material.ts';
import { writeWebhookKubeconfig } from './webhook-kubeconfig.ts';

export interface TlsPort {
  readonly server: https.Server;
  readonly port: number;
  readonly material: () => TlsMaterial;
}

const HANDSHAKE_TIMEOUT_MS = 10_000;

/** Listens, writes the webhook kubeconfig, and follows the rotation of outside certificates. */
export async function openTlsPort(
  settings: Settings,
  app: RequestListener,
  log: Logger,
  onReloadFailure: () => void,
): Promise<TlsPort> {
  await ensureCertificates(settings);
  let material = readTlsMaterial(settings);
  const mutual = material.clientAuthorities !== undefined;
  const options = { requestCert: mutual, rejectUnauthorized: mutual, handshakeTimeout: HANDSHAKE_TIMEOUT_MS };
  const server = https.createServer({ ...HTTP_LIMITS, ...options, ...contextOf(material) }, app);
  const port = await listen(server, settings.address, settings.port);

  if (!settings.kubeconfigPregenerated) {
    writeWebhookKubeconfig({ ...settings, port }, material.authority, issuedClient(settings));
    const [top] = certificatesIn(material.authority);
    if (settings.tlsCertFile && !top?.ca) {
      log.warn(
        { fix: 'name its CA with --tls-ca-file' },
        'the webhook kubeconfig trusts this one certificate, and will not survive its rotation',
      );
    }
  }

  function checkTrust(): void {
    for (const problem of trustProblems(settings.generateKubeconfig, material)) {
      log.error({ path: settings.generateKubeconfig, problem }, 'the webhook kubeconfig does not fit this server');
    }
  }
  checkTrust();

  // Open connections keep the old certificate, so no review is dropped.
  function reload(): void {
    try {
      const next = readTlsMaterial(settings);
      if (JSON.stringify(next) === JSON.stringify(material)) return;
      server.setSecureContext(contextOf(next));
      material = next;
      log.info({}, 'certificates reloaded');
      checkTrust();
    } catch (error) {
      onReloadFailure();
      log.error({ error: messageOf(error) }, 'cannot reload the certificates; the last good ones are still in use');
    }
  }
  const outsideFiles = [settings.tlsCertFile, settings.tlsPrivateKeyFile, settings.clientCAFile].filter(
    (path) => path !== undefined,
  );
  if (outsideFiles.length > 0) watchFiles(outsideFiles, reload);

  return { server, port, material: () => material };
}

function contextOf({ serving, clientAuthorities }: TlsMaterial): SecureContextOptions {
  // Given no authorities, Node would trust the public ones.
  if (clientAuthorities === '') throw new Error('mutual TLS is on, but no client certificate is trusted');
  return { ...serving, ca: clientAuthorities, allowPartialTrustChain: true, minVersion: 'TLSv1.2' };
}
