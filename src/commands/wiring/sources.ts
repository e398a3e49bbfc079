import { EventEmitter } from 'node:events';
import { backendProblems } from '../../config/backend-needs.ts';
import type { Invocation } from '../../config/flags.ts';
import { dialectOf } from '../../config/settings.ts';
import type { Settings } from '../../config/schema.ts';
import { isClusterBackend, type BackendName } from '../../core/backends.ts';
import type { ConfigMap } from '../../kube/aws-auth.ts';
import { clusterClient, type KubeClient } from '../../kube/client.ts';
import type { IdentityMapping } from '../../kube/identity-mappings.ts';
import { loadKubeconfig } from '../../kube/kubeconfig.ts';
import type { Logger } from '../../platform/log.ts';
import type { Metrics } from '../../server/metrics.ts';
import { followBackendModeFile } from '../../sources/backend-mode-file.ts';
import { followConfigMap } from '../../sources/config-map.ts';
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

export interface Sources {
  readonly store: MappingStore;
  readonly config: LiveConfig;
  readonly cluster: KubeClient;
  /** The cluster's objects as they were last loaded. */
  readonly seen: { configMap?: ConfigMap; identityMappings: readonly IdentityMapping[] };
  readonly changes: EventEmitter<{ change: [] }>;
}

/** File backends have loaded when this resolves; cluster backends load in the background. */
export async function wireSources(context: Context): Promise<Sources> {
  const { settings, metrics, log, signal } = context;
  const access = { files: settings.kubeconfig ? [settings.kubeconfig] : [], master: settings.master };
  // Credentials that cannot be read stop the start.
  if (settings.backendMode.some(isClusterBackend)) await loadKubeconfig(access);
  const cluster = clusterClient(access);
  const snapshot = new Snapshot(settings.stateDir, settings.clusterID, log, metrics.snapshotWriteFailed);
  const changes: Sources['changes'] = new EventEmitter();
  const onChange = (): void => void changes.emit('change');
  const store = new MappingStore({
    onChange,
    dialectOf: (backend) => dialectOf(backend, settings),
    snapshot,
    log,
    now: Date.now,
  });
  const seen: Sources['seen'] = { identityMappings: [] };
  const configMapObserver = {
    seen: (configMap?: ConfigMap) => (seen.configMap = configMap),
    failed: metrics.configMapWatchFailed,
  };
  const identityMappingsLoaded = (objects: readonly IdentityMapping[]): void => {
    seen.identityMappings = objects;
    onChange();
  };

  let config: LiveConfig | undefined = undefined;
  const starters: Record<BackendName, (stop: AbortSignal) => void> = {
    MountedFile: () => config?.apply(),
    DynamicFile: (stop) =>
      followDynamicFile(settings.dynamicfilepath ?? '', store, metrics.dynamicFile('dynamic_file'), stop),
    EKSConfigMap: (stop) => followConfigMap(cluster, store, configMapObserver, stop),
    CRD: (stop) => followIdentityMappings(cluster, store, identityMappingsLoaded, stop),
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
  return { store, config, cluster, seen, changes };
}
