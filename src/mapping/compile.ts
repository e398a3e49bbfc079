import type { MappingDocument } from './document.ts';
import { findingAbout, placeOf, ssoSubjectOf, type Dialect, type Entry } from './entry.ts';
import { MAPPING_KEYS, Report, type Finding, type MappingKey } from './findings.ts';
import { readEntry } from './read-entry.ts';

/** One backend's mappings in force. Immutable: a change makes a new one. */
export interface Mappings {
  /** `mapNodes` entries by subject. */
  readonly nodes: ReadonlyMap<string, Entry>;
  /** All other entries by subject. */
  readonly others: ReadonlyMap<string, Entry>;
  readonly findings: readonly Finding[];
  /** The entries that are a last good value, not what the source says now. */
  readonly lastGood: ReadonlySet<Entry>;
}

interface Candidate {
  readonly entry: Entry;
  readonly isLastGood: boolean;
}

export const entriesOf = (mappings: Mappings): Entry[] => [...mappings.nodes.values(), ...mappings.others.values()];

export const countEntries = (mappings: Mappings | undefined): number =>
  mappings ? mappings.nodes.size + mappings.others.size : 0;

/** Indexes entries that were compiled before, such as the snapshot's. */
export function indexEntries(
  entries: readonly Entry[],
  findings: readonly Finding[] = [],
  lastGood = entries,
): Mappings {
  const bySubject = (list: Entry[]): Map<string, Entry> => new Map(list.map((entry) => [entry.subject, entry]));
  return {
    nodes: bySubject(entries.filter(isNodeEntry)),
    others: bySubject(entries.filter((entry) => !isNodeEntry(entry))),
    findings,
    lastGood: new Set(lastGood),
  };
}

/** An invalid change is a refused change: whatever cannot be read keeps its value from `previous`. */
export function compile(document: MappingDocument, dialect: Dialect, previous?: Mappings): Mappings {
  const findings = [...document.findings];
  const nodes = new Map<string, Candidate>();
  const others = new Map<string, Candidate>();

  for (const key of MAPPING_KEYS) {
    const winners = key === 'mapNodes' ? nodes : others;
    for (const candidate of candidatesOf(key, document, dialect, previous, findings)) {
      const rival = winners.get(candidate.entry.subject);
      winners.set(candidate.entry.subject, rival ? settle(rival, candidate, findings) : candidate);
    }
  }
  warnOfEntriesBehindNodes(nodes, others, findings);
  if (document.sections.mapNodes === undefined && previous && previous.nodes.size > 0) {
    const message = `mapNodes has vanished, and with it the nodes of ${previous.nodes.size} role(s)`;
    const fix = 'restore it: some tools erase keys that they do not know. To remove it on purpose, leave it empty';
    findings.push({ severity: 'warning', code: 'map_nodes_vanished', key: 'mapNodes', message, fix });
  }

  const winners = [...nodes.values(), ...others.values()];
  const lastGood = winners.filter((winner) => winner.isLastGood).map(({ entry }) => entry);
  return indexEntries(
    winners.map(({ entry }) => entry),
    findings,
    lastGood,
  );
}

// An entry that matched by ARN alone must not outlive a switch to matching by id.
const fitsDialect = ({ key, subject, principalID, invalid }: Entry, { byUserID }: Dialect): boolean =>
  !byUserID || key === 'mapAccounts' || subject.startsWith('id:') || principalID !== undefined || invalid === true;

const isNodeEntry = (entry: Entry): boolean => entry.key === 'mapNodes';

function* candidatesOf(
  key: MappingKey,
  document: MappingDocument,
  dialect: Dialect,
  previous: Mappings | undefined,
  findings: Finding[],
): Generator<Candidate> {
  const section = document.sections[key] ?? [];
  const before = key === 'mapNodes' ? previous?.nodes : previous?.others;

  if (section === 'unreadable') {
    const kept = [...(before?.values() ?? [])].filter((entry) => entry.key === key && fitsDialect(entry, dialect));
    const message = `the last good ${key} is still in force; changes to it, removals too, wait for the repair`;
    if (kept.length > 0) findings.push({ severity: 'warning', code: 'last_good_serving', key, message });
    for (const entry of kept) yield { entry, isLastGood: true };
    return;
  }

  for (const item of section) {
    const report = new Report();
    const { object } = item;
    const read = readEntry(key, item, dialect, report);
    const entry = read && object ? { ...read, object } : read;
    const earlier = entry && before?.get(entry.subject);
    if (entry && !report.failed) {
      yield { entry, isLastGood: false };
    } else if (entry && earlier && !earlier.invalid && fitsDialect(earlier, dialect)) {
      report.warn(
        entry,
        'last_good_serving',
        `the last good version of the entry for ${entry.subject} is still in force`,
      );
      // It competes with duplicates from where the invalid version stands.
      yield {
        entry: { ...earlier, key, object, hasPath: entry.hasPath, line: entry.line, column: entry.column },
        isLastGood: true,
      };
    } else if (entry && isNodeEntry(entry)) {
      const { subject, arn, hasPath, line, column } = entry;
      yield { entry: { key, subject, arn, hasPath, groups: [], invalid: true, line, column }, isLastGood: false };
    }
    for (const finding of report.about({ key, object, entry: entry?.subject })) findings.push(finding);
  }
}

/** Keeps whichever the Go tool would use: it never matches a role with a path, and asks `mapRoles` first. */
function settle(first: Candidate, second: Candidate, findings: Finding[]): Candidate {
  const samePathStyle = Boolean(first.entry.hasPath) === Boolean(second.entry.hasPath);
  const firstWins = samePathStyle ? first.entry.key !== second.entry.key : second.entry.hasPath;
  const [winner, { entry: loser }] = firstWins ? [first, second] : [second, first];
  const message = `${loser.subject} is mapped at ${placeOf(loser)} and at ${placeOf(winner.entry)}, which wins`;
  findings.push(findingAbout(loser, 'warning', 'duplicate_entry', message, 'keep one entry; they are not merged'));
  return winner;
}

function warnOfEntriesBehindNodes(
  nodes: Map<string, Candidate>,
  others: Map<string, Candidate>,
  findings: Finding[],
): void {
  for (const [subject, { entry: node }] of nodes) {
    const other = (others.get(subject) ?? others.get(ssoSubjectOf(subject) ?? ''))?.entry;
    if (!other) continue;
    const message = `${subject} is decided at ${placeOf(node)}; if mapNodes were erased, this entry would take over without require`;
    findings.push(findingAbout(other, 'warning', 'shadowed_by_map_nodes', message, 'remove this entry'));
  }
}
