import { canonicalForm } from '../mapping/canonical.ts';
import type { Backend, Match } from '../mapping/match.ts';
import { allMatches, decidersFor, nameOf, usernameOf } from './subjects.ts';

export interface Access {
  readonly username: string;
  readonly groups: readonly string[];
  /** What a caller must also meet, and how its instance is found. */
  readonly conditions: Readonly<Record<string, unknown>>;
}

export interface AccessChange {
  readonly change: 'gains' | 'loses' | 'changes';
  readonly subject: string;
  readonly before: Access | null;
  readonly after: Access | null;
}

/** Who gains, loses or changes access. Formatting, order and the backend that holds an entry do not count. */
export function accessDiff(before: readonly Backend[], after: readonly Backend[]): AccessChange[] {
  const names = new Map(
    [...allMatches(before), ...allMatches(after)].map((found) => [found.entry.subject, nameOf(found)]),
  );
  return [...names]
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([key, subject]) => {
      const [was = [], is = []] = [before, after].map((backends) =>
        decidersFor(backends, key)
          .filter(({ entry }) => !entry.invalid)
          .map(accessOf),
      );
      if (JSON.stringify(was) === JSON.stringify(is)) return [];
      // Behind an entry that is tied to one id, it may be a later entry that differs.
      const index = was.findIndex((access, n) => JSON.stringify(access) !== JSON.stringify(is[n]));
      const at = index < 0 ? was.length : index;
      const change = was[at] && is[at] ? 'changes' : is[at] ? 'gains' : 'loses';
      return [{ change, subject, before: was[at] ?? null, after: is[at] ?? null }];
    });
}

export function accessOf(found: Match): Access {
  const { principalID, arn, username, groups, node } = JSON.parse(canonicalForm(found.entry)) as Record<
    string,
    unknown
  > & { username: string | null; groups: string[]; node: object | null };
  const conditions = Object.entries({ principalID, arn, ...node, nodeName: null }).filter(
    ([, value]) => value !== null,
  );
  return { username: username ?? usernameOf(found), groups, conditions: Object.fromEntries(conditions) };
}

export function describeAccess({ username, groups, conditions }: Access): string {
  const details = Object.entries(conditions).map(([name, value]) => `, ${name} ${JSON.stringify(value)}`);
  return `${username} [${groups.join(', ')}]${details.join('')}`;
}

export function describeChange({ change, subject, before, after }: AccessChange): string {
  return `${subject} ${change} access: ${[before, after].flatMap((access) => (access ? describeAccess(access) : [])).join(' -> ')}`;
}
