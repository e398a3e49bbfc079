import { hash } from 'node:crypto';
import { messageOf } from '../core/text.ts';
import { readTextIfPresent } from '../platform/files.ts';
import { watchFiles } from '../platform/watch-files.ts';

export type FileContent =
  | { readonly state: 'read'; readonly version: string; readonly text: string }
  | { readonly state: 'missing' | 'unreadable'; readonly version: string; readonly problem: string };

/** Calls `load` now and after each change, until `signal` aborts. */
export function followFile(path: string, load: (content: FileContent) => void, signal: AbortSignal): void {
  signal.addEventListener(
    'abort',
    watchFiles([path], () => load(readContent(path))),
  );
}

export function readContent(path: string): FileContent {
  try {
    const text = readTextIfPresent(path);
    if (text === undefined) return { state: 'missing', version: 'missing', problem: `${path} does not exist` };
    return { state: 'read', version: hash('sha256', text).slice(0, 16), text };
  } catch (error) {
    return { state: 'unreadable', version: 'unreadable', problem: `cannot read ${path}: ${messageOf(error)}` };
  }
}
