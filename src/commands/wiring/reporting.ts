import type { Scrub } from '../../core/scrub.ts';
import { findingsOf, type BackendFinding } from '../../guard/audit-mappings.ts';
import { lookupFindings, lookupsOf } from '../../guard/lookups.ts';
import type { LookupProbes } from '../../nodes/probes.ts';
import type { Logger } from '../../platform/log.ts';
import { ConfigMapEvents } from '../../sources/config-map-events.ts';
import { StatusWriter } from '../../sources/crd-status.ts';
import { logFindings } from '../../sources/log-findings.ts';
import type { Sources } from './sources.ts';

interface Context {
  readonly probes: LookupProbes;
  readonly scrub: Scrub;
  readonly log: Logger;
}

const PROBE_TICK_MS = 10_000;

/** Works the findings out after each change, and tells the log, Events and object status. Returns the current ones. */
export function wireReporting(
  { store, config, cluster, seen, changes }: Sources,
  { probes, scrub, log }: Context,
): () => readonly BackendFinding[] {
  const events = new ConfigMapEvents(cluster, scrub, log);
  const statuses = new StatusWriter(cluster, scrub, log);
  let findings: BackendFinding[] = [];
  let logged = new Set<string>();
  let probing = false;
  let probeAgain = false;

  function publish(): void {
    findings = [
      ...findingsOf(store.backends, config.current().limits),
      ...lookupFindings(store.backends, (lookup) => probes.problemOf(lookup), 'error'),
    ];
    const about = (name: string): BackendFinding[] => findings.filter(({ backend }) => backend === name);

    // The store logs the compiler's own findings with each version.
    const compiled = new Set(
      store.backends.flatMap(({ mappings }) => mappings?.findings.map(({ code }) => code) ?? []),
    );
    const key = ({ backend, message, line }: BackendFinding): string => `${backend} ${line} ${message}`;
    for (const { name } of store.backends)
      logFindings(
        log,
        name,
        about(name).filter((finding) => !compiled.has(finding.code) && !logged.has(key(finding))),
      );
    logged = new Set(findings.map(key));

    if (seen.configMap && store.backend('EKSConfigMap')) events.update(seen.configMap, about('EKSConfigMap'));
    if (store.backend('CRD')) statuses.update(seen.identityMappings, about('CRD'));
  }

  async function probe(): Promise<void> {
    probeAgain = true;
    if (probing) return;
    // Entries that arrive during a round get one of their own.
    for (probing = true; probeAgain;) {
      probeAgain = false;
      if (await probes.run(lookupsOf(store.backends))) publish();
    }
    probing = false;
  }

  let due = false;
  function refresh(): void {
    due = false;
    publish();
    void probe();
  }
  // A turn later, by when a source has handed over all that belongs to one change.
  changes.on('change', () => {
    if (!due) setImmediate(refresh);
    due = true;
  });
  setInterval(() => void probe(), PROBE_TICK_MS).unref();
  refresh();
  return () => findings;
}
