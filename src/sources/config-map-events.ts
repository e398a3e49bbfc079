import type { Scrub } from '../core/scrub.ts';
import { messageOf, printable } from '../core/text.ts';
import type { ConfigMap } from '../kube/aws-auth.ts';
import type { KubeClient } from '../kube/client.ts';
import { warnOnConfigMap } from '../kube/events.ts';
import { describeFinding, errorsFirst, type Finding, type FindingCode } from '../mapping/findings.ts';
import type { Logger } from '../platform/log.ts';

const OWN_REASONS: Partial<Record<FindingCode, string>> = {
  lookup_failed: 'LookupFailed',
  map_nodes_vanished: 'MapNodesVanished',
};
const MAX_DESCRIBED = 5;
const RETRY_MS = 60_000;

/** Puts findings where `kubectl describe` shows them: one Event for each reason and version of the ConfigMap. */
export class ConfigMapEvents {
  private version: string | undefined;
  private readonly sent = new Set<string>();

  constructor(
    private readonly client: KubeClient,
    private readonly scrub: Scrub,
    private readonly log: Logger,
  ) {}

  update(configMap: ConfigMap, findings: readonly Finding[]): void {
    if (configMap.metadata.resourceVersion !== this.version) this.sent.clear();
    this.version = configMap.metadata.resourceVersion;
    const reasonOf = ({ code }: Finding): string => OWN_REASONS[code] ?? 'InvalidMapping';

    for (const reason of new Set(findings.map(reasonOf))) {
      if (this.sent.has(reason)) continue;
      this.sent.add(reason);
      const own = errorsFirst(findings.filter((finding) => reasonOf(finding) === reason));
      const lines = own.slice(0, MAX_DESCRIBED).map((finding) => `${finding.severity}: ${describeFinding(finding)}`);
      if (own.length > MAX_DESCRIBED) lines.push(`and ${own.length - MAX_DESCRIBED} more`);
      warnOnConfigMap(this.client, configMap, reason, printable(this.scrub(lines.join('; ')))).catch(
        (error: unknown) => {
          this.log.warn({ error: messageOf(error) }, 'cannot write an Event');
          setTimeout(() => this.sent.delete(reason), RETRY_MS).unref();
        },
      );
    }
  }
}
