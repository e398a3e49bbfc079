import { collectDefaultMetrics, Counter, Histogram, Registry } from 'prom-client';
import type { Outcome } from '../review.ts';
import type { StsObserver } from '../token/sts-client.ts';

export const PREFIX = 'aws_iam_authenticator_';

export interface Metrics {
  readonly registry: Registry;
  readonly sts: StsObserver;
  readonly reviewed: (outcome: Outcome | 'malformed', seconds: number) => void;
  readonly ec2Called: () => void;
  readonly configMapWatchFailed: () => void;
  readonly snapshotWriteFailed: () => void;
}

export function createMetrics(): Metrics {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name: PREFIX + name, help, labelNames, registers: [registry] });
  const tally = (name: string, help: string): (() => void) => {
    const total = counter(name, help);
    return () => total.inc();
  };

  const latency = new Histogram({
    name: `${PREFIX}authenticate_latency_seconds`,
    help: 'Time taken by a review.',
    labelNames: ['result'],
    registers: [registry],
  });
  const responses = counter('sts_responses_total', 'Replies from STS, by HTTP status.', ['ResponseCode', 'StsRegion']);
  const unreachable = counter('sts_connection_failures_total', 'Calls to STS that got no reply.', ['StsRegion']);
  const throttled = counter('sts_throttling_total', 'Calls that STS throttled.', ['StsRegion']);
  const label = regionLabels();

  return {
    registry,
    sts: {
      responded: (region, status) => responses.inc({ ResponseCode: status, StsRegion: label(region, true) }),
      throttled: (region) => throttled.inc({ StsRegion: label(region, true) }),
      unreachable: (region) => unreachable.inc({ StsRegion: label(region, false) }),
    },
    reviewed: (outcome, seconds) => latency.observe({ result: goResult(outcome) }, seconds),
    ec2Called: tally('ec2_describe_instances_calls_total', 'Calls to EC2 DescribeInstances.'),
    configMapWatchFailed: tally('configmap_watch_failures_total', 'Failures to list or watch the ConfigMap.'),
    snapshotWriteFailed: tally('snapshot_write_failures_total', 'Failures to write the snapshot of last good values.'),
  };
}

/** The Go tool's classes, in its spelling. */
function goResult(outcome: Outcome | 'malformed'): string {
  if (outcome === 'malformed') return 'malformed_request';
  if (outcome.kind === 'allowed') return 'success';
  if (outcome.kind === 'foreign') return 'invalid_token';
  if (outcome.trail.identity) return 'uknown_user';
  if (outcome.error.reason === 'sts_throttled') return 'sts_throttling';
  return outcome.error.reason.startsWith('token_') ? 'invalid_token' : 'sts_error';
}

/** Callers can invent regions. Those that never answered get few labels, and leave room for those that did. */
function regionLabels(): (region: string, answered: boolean) => string {
  const known = new Set<string>();
  return (region, answered) => {
    if (known.size < (answered ? 64 : 16)) known.add(region);
    return known.has(region) ? region : 'other';
  };
}
