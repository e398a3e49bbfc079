import { backendProblems } from '../../config/backend-needs.ts';
import type { Invocation } from '../../config/flags.ts';
import { dialectOf } from '../../config/settings.ts';
import type { Settings } from '../../config/schema.ts';
import { isClusterBackend, type BackendName } from '../../core/backends.ts';
import { clusterClient } from '../../kube/client.ts';
import { loadKubeconfig } from '../../kube/kubeconfig.ts';
import type { Logger } from '../../platform/log.ts';
import type { Metrics } from '../../server/metrics.ts';
import { followBackendModeFile } from '../../sources/backend-mode-file.ts';
import { followConfigMap } from '../../sources/config-map.ts';
import { StatusWriter } from '../../sources/crd-status.ts';
import { followIdentityMappings } from '../../sources/crd.ts';
import { followDynamicFile } from '../../sources/dynamic-file.ts';
import { Snapshot } from '../../sources/snapshot.ts';
import { MappingStore } from '../../sources/store.ts';
import { followConfig, type LiveConfig } from './config-reload.ts';

interface Context {
  readonly invocation: Invocation;
  readonly settings: Settings;
  readonly metrics: Metrics;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

/** File backends have loaded when this resolves; cluster backends load in the background. */
export async function wireSources(context: Context): Promise<{ store: MappingStore; config: LiveConfig }> {
  const { settings, metrics, log, signal } = context;
  const access = { files: settings.kubeconfig ? [settings.kubeconfig] : [], master: settings.master };
  // Credentials that cannot be read stop the start.
  if (settings.backendMode.some(isClusterBackend)) await loadKubeconfig(access);
  const cluster = clusterClient(access);
  const snapshot = new Snapshot(settings.stateDir, settings.clusterID, log, metrics.snapshotWriteFailed);
  const store = new MappingStore({
    dialectOf: (backend) => dialectOf(backend, settings),
    snapshot,
    log,
    now: Date.now,
  });
  const statuses = new StatusWriter(cluster, log);

  let config: LiveConfig | undefined = undefined;
  const starters: Record<BackendName, (stop: AbortSignal) => void> = {
    MountedFile: () => config?.apply(),
    DynamicFile: (stop) =>
      followDynamicFile(settings.dynamicfilepath ?? '', store, metrics.dynamicFile('dynamic_file'), stop),
    EKSConfigMap: (stop) => followConfigMap(cluster, store, metrics.configMapWatchFailed, stop),
    CRD: (stop) => followIdentityMappings(cluster, store, (objects) => statuses.update(objects), stop),
  };

  const running = new Map<BackendName, AbortController>();
  function use(order = store.lastOrder ?? settings.backendMode): void {
    store.setOrder(order);
    for (const [name, follower] of running) {
      if (order.includes(name)) continue;
      follower.abort();
      running.delete(name);
    }
    for (const name of order.filter((backend) => !running.has(backend))) {
      const follower = new AbortController();
      running.set(name, follower);
      starters[name](follower.signal);
    }
  }

  const path = settings.dynamicBackendModePath;
  const problemsWith = (order: readonly BackendName[]): string[] => backendProblems(order, settings);
  const observer = metrics.dynamicFile('dynamic_backend_mode');
  if (path === undefined) use(settings.backendMode);
  else followBackendModeFile({ path, configured: settings.backendMode, problemsWith, use, observer, log }, signal);
  config = followConfig(store, context);
  return { store, config };
}
