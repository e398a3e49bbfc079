import { isDeepStrictEqual } from 'node:util';
import { readConfigFile, unreadableConfig } from '../../config/config-file.ts';
import type { Invocation } from '../../config/flags.ts';
import type { SettingName, Settings } from '../../config/schema.ts';
import { resolveSettings } from '../../config/settings.ts';
import { connectToCluster } from '../../kube/client.ts';
import { EMPTY_DOCUMENT } from '../../mapping/document.ts';
import { isError } from '../../mapping/findings.ts';
import type { Logger } from '../../platform/log.ts';
import type { Metrics } from '../../server/metrics.ts';
import { followConfigMap } from '../../sources/config-map.ts';
import { followFile, type FileContent } from '../../sources/file.ts';
import { logFindings } from '../../sources/log-findings.ts';
import { Snapshot } from '../../sources/snapshot.ts';
import { MappingStore } from '../../sources/store.ts';

interface Context {
  readonly invocation: Invocation;
  readonly settings: Settings;
  readonly metrics: Metrics;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

/** File backends have loaded when this resolves; cluster backends load in the background. */
export async function wireSources(context: Context): Promise<{ store: MappingStore; configErrors: () => number }> {
  const { invocation, settings, metrics, log, signal } = context;
  const cluster = settings.backendMode.includes('EKSConfigMap') ? await connectToCluster(settings) : undefined;
  const store = new MappingStore({
    order: settings.backendMode,
    dialectOf: (backend) => ({ backend, partition: settings.partition.id }),
    snapshot: new Snapshot(settings.stateDir, settings.clusterID, log, metrics.snapshotWriteFailed),
    log,
    now: Date.now,
  });

  let configErrors = 0;
  const synced = (): void => store.synced('MountedFile');
  if (invocation.configPath === undefined) {
    store.apply('MountedFile', 'none', () => EMPTY_DOCUMENT);
    setInterval(synced, 1000).unref();
  } else {
    const load = (content: FileContent): void => void (configErrors = reloadConfig(content, store, context));
    followFile(invocation.configPath, { load, synced }, signal);
  }
  if (cluster) followConfigMap(cluster, store, metrics.configMapWatchFailed, signal);
  return { store, configErrors: () => configErrors };
}

/** Returns the number of errors in the settings. */
function reloadConfig(content: FileContent, store: MappingStore, { invocation, settings, log }: Context): number {
  // A config file that vanishes is being replaced, so it keeps its last good values.
  const file =
    content.state === 'read'
      ? readConfigFile(content.text)
      : unreadableConfig([{ severity: 'error', code: 'source_unreadable', message: content.problem }]);
  const reloaded = resolveSettings(file, invocation.overrides);

  if (store.backend('MountedFile')) {
    store.apply('MountedFile', content.version, () => ({
      ...file.mappings,
      findings: [...reloaded.findings, ...file.mappings.findings],
    }));
  } else {
    logFindings(log, 'MountedFile', reloaded.findings);
    if (Object.values(file.mappings.sections).some((section) => section !== 'unreadable' && section.length > 0)) {
      log.warn({}, "the config file's mappings are not used, because backendMode lacks MountedFile");
    }
  }

  const changed = (Object.keys(settings) as SettingName[]).filter(
    (name) => !isDeepStrictEqual(settings[name], reloaded.settings[name]),
  );
  const errors = reloaded.findings.filter(isError).length;
  if (changed.length > 0 && errors === 0) log.warn({ settings: changed }, 'these settings change at the next start');
  return errors;
}
