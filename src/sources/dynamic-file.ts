import { EMPTY_DOCUMENT, unreadableDocument, type MappingDocument } from '../mapping/document.ts';
import { isError, Report } from '../mapping/findings.ts';
import { readDynamicFile } from '../mapping/read-sources.ts';
import { readYaml } from '../mapping/read-yaml.ts';
import { childText, type Tree } from '../mapping/tree.ts';
import { followFile, type FileContent } from './file.ts';
import type { MappingStore } from './store.ts';

export interface DynamicFileObserver {
  failed(): void;
  /** How long a change took to arrive, by the file's own LastUpdatedDateTime. */
  arrived(seconds: number): void;
}

export function reportArrival(root: Tree | undefined, observer: DynamicFileObserver): void {
  const stamp = childText(root, 'LastUpdatedDateTime') ?? '';
  if (/^\d{1,12}$/.test(stamp)) observer.arrived(Math.max(0, Date.now() / 1000 - Number(stamp)));
}

/** A file that does not exist maps nobody. */
export function followDynamicFile(
  path: string,
  store: MappingStore,
  observer: DynamicFileObserver,
  signal: AbortSignal,
): void {
  let first = true;

  function read(content: FileContent): MappingDocument {
    if (content.state === 'missing') return EMPTY_DOCUMENT;
    if (content.state !== 'read')
      return unreadableDocument([{ severity: 'error', code: 'source_unreadable', message: content.problem }]);
    const report = new Report();
    const root = readYaml(content.text, report);
    // The first load shows when we started, not how fast changes travel.
    if (!first) reportArrival(root, observer);
    return readDynamicFile(root, report);
  }

  function load(content: FileContent): void {
    const mappings = store.apply('DynamicFile', content.version, () => read(content));
    if (mappings?.findings.some(isError)) observer.failed();
    first = false;
  }
  followFile(path, { load, synced: () => store.synced('DynamicFile') }, signal);
}
