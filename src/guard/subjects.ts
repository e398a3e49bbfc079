import { isAccountID } from '../core/arn.ts';
import type { BackendName } from '../core/backends.ts';
import { entriesOf, type Mappings } from '../mapping/compile.ts';
import { candidatesFor, type Backend, type Match } from '../mapping/match.ts';

export function allMatches(backends: readonly Backend[]): Match[] {
  return backends.flatMap(({ name, mappings }) =>
    (mappings ? entriesOf(mappings) : []).map((entry) => ({ backend: name, entry })),
  );
}

/** The entries that can decide for a subject's callers: the first, and those behind it while it is tied to one id. */
export function decidersFor(backends: readonly Backend[], subject: string): Match[] {
  const accountID = isAccountID(subject) ? subject : (subject.split(':')[4] ?? '');
  const candidates = candidatesFor(backends, subject, accountID);
  const last = candidates.findIndex(({ entry }) => entry.principalID === undefined);
  return last < 0 ? candidates : candidates.slice(0, last + 1);
}

/** The entries that some caller can reach. */
export function effectiveMatches(backends: readonly Backend[]): Match[] {
  return allMatches(backends).filter(
    ({ entry }) => !entry.invalid && decidersFor(backends, entry.subject).some((decider) => decider.entry === entry),
  );
}

export function withMappings(backends: readonly Backend[], name: BackendName, mappings: Mappings): Backend[] {
  const replaced = backends.map((backend) => (backend.name === name ? { name, mappings } : backend));
  return backends.some((backend) => backend.name === name) ? replaced : [...replaced, { name, mappings }];
}

/** The subject as its author wrote it. */
export function nameOf({ entry }: Match): string {
  return entry.key === 'mapAccounts'
    ? `account ${entry.subject}`
    : (entry.arn ?? entry.subject.replace('awsreservedsso_', 'AWSReservedSSO_'));
}

export function usernameOf({ entry }: Match): string {
  if (entry.key === 'mapNodes') return `system:node:<${entry.node?.nodeName}>`;
  return entry.username ?? '<canonical ARN>';
}
