import { backendNamed, BACKENDS, type BackendName } from '../core/backends.ts';
import { quote } from '../core/text.ts';
import { describeFinding, Report } from '../mapping/findings.ts';
import { readYaml } from '../mapping/read-yaml.ts';
import { childText } from '../mapping/tree.ts';
import type { Logger } from '../platform/log.ts';
import { reportArrival, type DynamicFileObserver } from './dynamic-file.ts';
import { followFile, type FileContent } from './file.ts';

interface ModeFileOptions {
  readonly path: string;
  /** The order while the file does not exist. */
  readonly configured: readonly BackendName[];
  /** Why this order cannot be used with the server's settings. */
  readonly problemsWith: (order: readonly BackendName[]) => string[];
  /** Undefined means that the last good order stays. */
  readonly use: (order: readonly BackendName[] | undefined) => void;
  readonly observer: DynamicFileObserver;
  readonly log: Logger;
}

/** Follows the file that replaces `backendMode` while it exists. */
export function followBackendModeFile(
  { path, configured, problemsWith, use, observer, log }: ModeFileOptions,
  signal: AbortSignal,
): void {
  let first = true;

  function orderIn(content: FileContent): readonly BackendName[] | { problem: string } {
    if (content.state === 'missing') return configured;
    if (content.state !== 'read') return content;
    const report = new Report();
    const root = readYaml(content.text, report);
    if (!root) return { problem: report.findings.map(describeFinding).join('; ') };

    const written = childText(root, 'backendMode')?.trim() ?? '';
    const names = written.split(/[\s,]+/);
    const order = [...new Set(names.flatMap((name) => backendNamed(name) ?? []))];
    if (order.length !== names.length)
      return { problem: `backendMode ${quote(written)} must name some of ${BACKENDS.join(', ')}, each once` };
    const problems = problemsWith(order);
    if (problems.length > 0) return { problem: problems.join('; ') };
    if (!first) reportArrival(root, observer);
    return order;
  }

  function load(content: FileContent): void {
    const order = orderIn(content);
    first = false;
    if (!('problem' in order)) return use(order);
    observer.failed();
    log.error({ path, error: order.problem }, 'cannot use the backend mode file; the last good order stays');
    use(undefined);
  }
  followFile(path, { load }, signal);
}
