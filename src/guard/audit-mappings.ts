import type { BackendName } from '../core/backends.ts';
import { findingAbout } from '../mapping/entry.ts';
import type { Finding } from '../mapping/findings.ts';
import { describeMatch, type Backend, type Match } from '../mapping/match.ts';
import { limitFindings, type Limits } from './limits.ts';
import { allMatches, decidersFor } from './subjects.ts';

export interface BackendFinding extends Finding {
  readonly backend: BackendName;
}

/** The compiler's findings, and those that need the other backends or the config file. */
export function findingsOf(backends: readonly Backend[], limits: Limits): BackendFinding[] {
  const compiled = backends.flatMap(({ name, mappings }) =>
    (mappings?.findings ?? []).map((finding) => ({ ...finding, backend: name })),
  );
  return [...compiled, ...perEntry(backends, (found) => [shadowing(backends, found), ...limitFindings(limits, found)])];
}

export function perEntry(
  backends: readonly Backend[],
  check: (found: Match) => (Finding | undefined)[],
): BackendFinding[] {
  return allMatches(backends)
    .filter(({ entry }) => !entry.invalid)
    .flatMap((found) => check(found).flatMap((finding) => (finding ? [{ ...finding, backend: found.backend }] : [])));
}

/** Entries that do nothing under the Go tool, and so grant access anew on the day of the switch. */
export function deadUnderGoTool(backends: readonly Backend[]): BackendFinding[] {
  return perEntry(backends, ({ entry }) => {
    const alive = (cause: string, fix: string): Finding[] => [
      findingAbout(
        entry,
        'warning',
        'dead_under_go_tool',
        `the Go tool ${cause}, but here this entry grants access`,
        `if that is meant, ${fix}`,
      ),
    ];
    if (entry.key === 'mapNodes') return [];
    if (entry.hasPath)
      return alive('never matches a role ARN with a path', 'drop the path; otherwise remove the entry');
    if (entry.subject.endsWith('*'))
      return alive('ignores sso without its SSORoleMatch gate', 'pass --ignore dead_under_go_tool');
    return entry.username?.includes('{{ec2PrivateDNS}}')
      ? alive('does not fill in {{ec2PrivateDNS}}', 'write {{EC2PrivateDNSName}}')
      : [];
  });
}

function shadowing(backends: readonly Backend[], { backend, entry }: Match): Finding | undefined {
  const deciders = decidersFor(backends, entry.subject);
  const winner = deciders.at(-1);
  // Within one backend, the compiler has said so already.
  if (!winner || winner.backend === backend || deciders.some((decider) => decider.entry === entry)) return undefined;
  const message = `${describeMatch(winner)} is asked first, so this entry for ${entry.subject} does nothing`;
  return findingAbout(entry, 'warning', 'shadowed_entry', message, 'remove one of them, or change backendMode');
}
