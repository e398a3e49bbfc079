import http from 'node:http';
import { backendProblems } from '../config/backend-needs.ts';
import type { Invocation } from '../config/flags.ts';
import { loadSettings, needsClusterID } from '../config/load.ts';
import { reservedPrefixCheck } from '../mapping/reserved-prefixes.ts';
import { awsNetwork } from '../platform/aws-network.ts';
import { keepHeapSmall } from '../platform/heap.ts';
import { review, type Steps } from '../review.ts';
import { healthApp, webhookApp } from '../server/app.ts';
import { auditLog } from '../server/audit.ts';
import { drain, InFlight } from '../server/drain.ts';
import { HTTP_LIMITS, listen } from '../server/listen.ts';
import { createMetrics } from '../server/metrics.ts';
import { outcomeScrubber } from '../server/scrub-outcome.ts';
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
    ...backendProblems(given.backendMode, given),
    ...tlsProblems(given),
  ]);
  const stopSignal = new Promise<string>((stop) => process.on('SIGTERM', stop).on('SIGINT', stop));
  const stopping = new AbortController();
  const { log, flush } = wireLogger(settings);
  const metrics = createMetrics();
  const openPool = awsNetwork(process.env);

  const { store, config } = await wireSources({ invocation, settings, metrics, log, signal: stopping.signal });
  const backends = (): typeof store.backends => store.backends;
  const checks = [reservedPrefixCheck(settings.reservedPrefixConfig)];
  const steps: Steps = {
    verify: wireVerifier(settings, openPool, metrics),
    backends,
    findInstance: wireInstanceFinder(settings, openPool, metrics, log),
    checks: () => checks,
    now: Date.now,
  };
  const notReady = (): string | undefined => {
    if (stopping.signal.aborted) return 'the server is stopping';
    return store.ready ? undefined : 'a mapping backend has not loaded yet';
  };

  const audit = auditLog(log);
  const scrub = outcomeScrubber(settings.scrubbedAccounts);
  const reviews = new InFlight();
  const app = webhookApp({
    review: (token) => reviews.track(review(token, steps).then(scrub)),
    audit,
    metrics,
    notReady,
  });
  const { server, port, material } = await openTlsPort(settings, app, log, metrics.certificateReloadFailed);
  addStateMetrics(metrics.registry, { backends, configErrors: () => config.errors, tls: material });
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
