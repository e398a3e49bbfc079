import { AWS_AUTH_COLLECTION, type ConfigMap } from '../kube/aws-auth.ts';
import type { KubeClient } from '../kube/client.ts';
import { follow, type Watcher } from '../kube/watch.ts';
import { readConfigMapData } from '../mapping/document.ts';
import type { MappingStore } from './store.ts';

/** Follows kube-system/aws-auth in the background. A ConfigMap that does not exist maps nobody. */
export function followConfigMap(
  client: KubeClient,
  store: MappingStore,
  observer: { seen(configMap: ConfigMap | undefined): void; failed(): void },
  signal: AbortSignal,
): void {
  const watcher: Watcher<ConfigMap> = {
    changed([configMap]) {
      const version = configMap?.metadata.resourceVersion ?? 'missing';
      observer.seen(configMap);
      store.apply('EKSConfigMap', version, () => readConfigMapData(configMap?.data ?? {}));
    },
    synced: () => store.synced('EKSConfigMap'),
    failed(message) {
      observer.failed();
      store.failed('EKSConfigMap', message);
    },
  };
  void follow(client, AWS_AUTH_COLLECTION, watcher, signal);
}
