import { existsSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { join } from 'node:path';
import type { Invocation } from '../config/flags.ts';
import { loadSettings, NEEDS_CLUSTER_ID } from '../config/load.ts';
import type { Settings } from '../config/schema.ts';
import { awsNetwork } from '../platform/aws-network.ts';
import { review, type Steps } from '../review.ts';
import { healthApp, webhookApp } from '../server/app.ts';
import { auditLog } from '../server/audit.ts';
import { HTTP_LIMITS, listen } from '../server/listen.ts';
import { createMetrics } from '../server/metrics.ts';
import { ensureKeyPair } from '../server/tls/key-pair.ts';
import { serverUrl, writeWebhookKubeconfig } from '../server/tls/webhook-kubeconfig.ts';
import { wireInstanceFinder, wireVerifier } from './wiring/aws.ts';
import { wireLogger } from './wiring/logger.ts';
import { wireSources } from './wiring/sources.ts';

export async function serve(invocation: Invocation): Promise<void> {
  const { settings } = loadSettings(invocation, missingSettings);
  const log = wireLogger(settings);
  const metrics = createMetrics();
  const openPool = awsNetwork(process.env);
  const stopping = new AbortController();

  const keyPair = await ensureKeyPair(
    { certPath: join(settings.stateDir, 'cert.pem'), keyPath: join(settings.stateDir, 'key.pem') },
    {
      commonName: 'kube-iam-authenticator',
      hosts: [...new Set([settings.hostname, settings.address, 'localhost', '127.0.0.1', '::1'])],
    },
  );
  const store = await wireSources({ invocation, settings, metrics, log, signal: stopping.signal });
  const steps: Steps = {
    verify: wireVerifier(settings, openPool, metrics),
    backends: () => store.backends,
    findInstance: wireInstanceFinder(settings, openPool, metrics, log),
    now: Date.now,
  };

  const notReady = (): string | undefined => (store.ready ? undefined : 'a mapping backend has not loaded yet');
  const app = webhookApp({ review: (token) => review(token, steps), audit: auditLog(log), metrics, notReady });
  const webhook = https.createServer(
    { ...HTTP_LIMITS, ...keyPair, minVersion: 'TLSv1.2', handshakeTimeout: 10_000 },
    app,
  );
  const port = await listen(webhook, settings.address, settings.port);
  if (!settings.kubeconfigPregenerated) {
    writeWebhookKubeconfig(settings.generateKubeconfig, serverUrl(settings.hostname, port), keyPair.cert);
  }
  const health = http.createServer(HTTP_LIMITS, healthApp({ metrics, notReady }));
  const healthPort = await listen(health, settings.healthAddress, settings.healthPort);
  log.info(
    { address: settings.address, port, healthPort, webhookKubeconfig: settings.generateKubeconfig },
    'listening',
  );

  // Exiting by choice flushes the log.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => process.exit(0));
}

function missingSettings({ clusterID, backendMode, kubeconfig, master }: Settings): string[] {
  const problems = clusterID === '' ? [NEEDS_CLUSTER_ID] : [];
  if (!backendMode.includes('EKSConfigMap')) return problems;
  if (kubeconfig && !existsSync(kubeconfig)) problems.push(`the kubeconfig ${kubeconfig} does not exist`);
  if (!kubeconfig && !master && !process.env.KUBERNETES_SERVICE_HOST) {
    problems.push('the EKSConfigMap backend needs the cluster: pass --kubeconfig, or run in a pod');
  }
  return problems;
}
