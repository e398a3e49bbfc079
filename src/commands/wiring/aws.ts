import type { Settings } from '../../config/schema.ts';
import { messageOf } from '../../core/text.ts';
import { LookupCredentials } from '../../nodes/credentials.ts';
import { ec2Describer } from '../../nodes/ec2.ts';
import { instanceFinder, type FindInstance } from '../../nodes/find-instance.ts';
import type { OpenPool } from '../../platform/aws-network.ts';
import { ownRegion as findOwnRegion } from '../../platform/aws-region.ts';
import type { Logger } from '../../platform/log.ts';
import { sdkTransport } from '../../platform/sdk-transport.ts';
import type { Metrics } from '../../server/metrics.ts';
import { withAdmission } from '../../token/admission.ts';
import { stsClient } from '../../token/sts-client.ts';
import { tokenVerifier, type VerifyToken } from '../../token/verify.ts';

const SDK_CALL_TIMEOUT_MS = 3000;

export function wireVerifier(settings: Settings, openPool: OpenPool, metrics: Metrics): VerifyToken {
  const { clusterID, partition } = settings;
  return tokenVerifier({
    hosts: { partition, extraHosts: settings.extraSTSHosts },
    askSts: withAdmission(stsClient({ clusterID, partition: partition.id, openPool, observer: metrics.sts })),
    cacheTtlMs: settings.stsCacheTTL,
    stats: metrics.caches.token,
    now: Date.now,
  });
}

export function wireInstanceFinder(
  settings: Settings,
  openPool: OpenPool,
  metrics: Metrics,
  log: Logger,
): FindInstance {
  const transport = sdkTransport(openPool(), SDK_CALL_TIMEOUT_MS);
  const ownRegion = findOwnRegion();
  const describe = ec2Describer({
    credentials: new LookupCredentials({ transport, ownRegion, sourceARN: settings.sourceARN, now: Date.now }),
    transport,
    rate: { qps: settings.ec2DescribeInstancesQps, burst: settings.ec2DescribeInstancesBurst },
    onCall: metrics.ec2Called,
    // Known nodes go on working, so without this report a broken role could go unseen for a day.
    onFailure(error) {
      metrics.lookupFailed();
      log.error({ error: messageOf(error) }, 'instance lookup failed');
    },
  });
  const roles = { byAccount: settings.ec2DescribeInstancesRoles, serverWide: settings.ec2DescribeInstancesRoleARN };
  return instanceFinder({ describe, roles, ownRegion, now: Date.now, stats: metrics.caches.instance });
}
