import { existsSync } from 'node:fs';
import http from 'node:http';
import type { Invocation } from '../config/flags.ts';
import { loadSettings, needsClusterID } from '../config/load.ts';
import type { Settings } from '../config/schema.ts';
import { awsNetwork } from '../platform/aws-network.ts';
import { keepHeapSmall } from '../platform/heap.ts';
import { review, type Steps } from '../review.ts';
import { healthApp, webhookApp } from '../server/app.ts';
import { auditLog } from '../server/audit.ts';
import { drain, InFlight } from '../server/drain.ts';
import { HTTP_LIMITS, listen } from '../server/listen.ts';
import { createMetrics } from '../server/metrics.ts';
import { addStateMetrics } from '../server/state-metrics.ts';
import { tlsProblems } from '../server/tls/plan.ts';
import { openTlsPort } from '../server/tls/tls-port.ts';
import { wireInstanceFinder, wireVerifier } from './wiring/aws.ts';
import { wireLogger } from './wiring/logger.ts';
import { wireSources } from './wiring/sources.ts';

export async function serve(invocation: Invocation): Promise<never> {
  keepHeapSmall();
  const { settings } = loadSettings(invocation, (given) => [
    ...needsClusterID(given),
    ...clusterProblems(given),
    ...tlsProblems(given),
  ]);
  const stopSignal = new Promise<string>((stop) => process.on('SIGTERM', stop).on('SIGINT', stop));
  const stopping = new AbortController();
  const { log, flush } = wireLogger(settings);
  const metrics = createMetrics();
  const openPool = awsNetwork(process.env);

  const { store, configErrors } = await wireSources({ invocation, settings, metrics, log, signal: stopping.signal });
  const backends = (): typeof store.backends => store.backends;
  const steps: Steps = {
    verify: wireVerifier(settings, openPool, metrics),
    backends,
    findInstance: wireInstanceFinder(settings, openPool, metrics, log),
    now: Date.now,
  };
  const notReady = (): string | undefined => {
    if (stopping.signal.aborted) return 'the server is stopping';
    return store.ready ? undefined : 'a mapping backend has not loaded yet';
  };

  const audit = auditLog(log);
  const reviews = new InFlight();
  const app = webhookApp({
    review: (token) => reviews.track(review(token, steps)),
    audit,
    metrics,
    notReady,
  });
  const { server, port, material } = await openTlsPort(settings, app, log, metrics.certificateReloadFailed);
  addStateMetrics(metrics.registry, { backends, configErrors, tls: material });
  const health = http.createServer(HTTP_LIMITS, healthApp({ metrics, notReady }));
  const healthPort = await listen(health, settings.healthAddress, settings.healthPort);
  log.info(
    { address: settings.address, port, healthPort, webhookKubeconfig: settings.generateKubeconfig },
    'listening',
  );

  log.info({ signal: await stopSignal }, 'stopping');
  stopping.abort();
  log.info({ drained: await drain(server, reviews) }, 'stopped');
  audit.summarise();
  await flush();
  process.exit(0);
}

function clusterProblems({ backendMode, kubeconfig, master }: Settings): string[] {
  if (!backendMode.includes('EKSConfigMap')) return [];
  if (kubeconfig) return existsSync(kubeconfig) ? [] : [`the kubeconfig ${kubeconfig} does not exist`];
  const inPod = process.env.KUBERNETES_SERVICE_HOST;
  return master || inPod ? [] : ['the EKSConfigMap backend needs the cluster: pass --kubeconfig, or run in a pod'];
}
