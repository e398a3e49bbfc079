import { hash } from 'node:crypto';
import type { KubeClient } from '../kube/client.ts';
import { IDENTITY_MAPPINGS, type IdentityMapping } from '../kube/identity-mappings.ts';
import { follow, type Watcher } from '../kube/watch.ts';
import type { MappingDocument } from '../mapping/document.ts';
import { readIdentityMappings } from '../mapping/read-sources.ts';
import { treeOf } from '../mapping/tree.ts';
import { nextTurn } from '../platform/next-turn.ts';
import type { MappingStore } from './store.ts';

export function identityMappingDocument(objects: readonly IdentityMapping[]): MappingDocument {
  return readIdentityMappings(objects.map(({ metadata, spec = {} }) => ({ name: metadata.name, spec: treeOf(spec) })));
}

/** Follows the IAMIdentityMappings in the background. `onLoaded` sees them once they are in force. */
export function followIdentityMappings(
  client: KubeClient,
  store: MappingStore,
  onLoaded: (objects: readonly IdentityMapping[]) => void,
  signal: AbortSignal,
): void {
  let latest: readonly IdentityMapping[] | undefined;

  function load(): void {
    const objects = latest;
    latest = undefined;
    if (!objects || signal.aborted) return;
    // Of the specs alone, so that a status update compiles nothing.
    const specs = objects.map(({ metadata, spec }) => JSON.stringify([metadata.name, spec]));
    store.apply('CRD', hash('sha256', specs.sort().join()).slice(0, 16), () => identityMappingDocument(objects));
    onLoaded(objects);
  }

  const watcher: Watcher<IdentityMapping> = {
    changed(objects) {
      // A burst of events is compiled once.
      latest = objects;
      void nextTurn().then(load);
    },
    synced: () => store.synced('CRD'),
    failed(message, status) {
      // Deleting the definition deletes every object, even if we were not watching at the time.
      if (status === 404) watcher.changed([]);
      store.failed('CRD', status === 404 ? 'the IAMIdentityMapping definition is not installed' : message);
    },
  };
  void follow(client, IDENTITY_MAPPINGS, watcher, signal);
}
