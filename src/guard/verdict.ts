import type { BackendName } from '../core/backends.ts';
import type { User } from '../core/identity.ts';
import { ReviewError } from '../core/reasons.ts';
import { CONFIRM_ANNOTATION } from '../core/resources.ts';
import type { Mappings } from '../mapping/compile.ts';
import { describeFinding, errorsFirst, isError } from '../mapping/findings.ts';
import { match, type Backend } from '../mapping/match.ts';
import { renderUser } from '../mapping/templates.ts';
import { faultOf } from '../nodes/judge-instance.ts';
import { rule, type Check } from '../review.ts';
import { accessDiff, describeChange } from './access-diff.ts';
import { findingsOf, type BackendFinding } from './audit-mappings.ts';
import { checksOf, type Limits } from './limits.ts';
import type { Caller } from './recent-callers.ts';
import { withMappings } from './subjects.ts';

export interface ProposedEdit {
  readonly backend: BackendName;
  readonly before: Mappings;
  readonly after: Mappings;
  /** Keys that did not parse before the edit. What a repair brings to light in them is not new. */
  readonly brokenBefore: readonly string[];
  readonly editor: Caller | undefined;
  /** A digest of exactly this edit. */
  readonly code: string;
  readonly confirmedWith: string | undefined;
  readonly isDeletion: boolean;
}

export interface Surroundings {
  readonly backends: readonly Backend[];
  readonly limits: Limits;
  readonly recentNodes: readonly Caller[];
}

export interface Verdict {
  /** Undefined if the edit may land. */
  readonly refusal: string | undefined;
  readonly warnings: readonly string[];
}

const MAX_LISTED = 10;

export function judgeEdit(edit: ProposedEdit, { backends, limits, recentNodes }: Surroundings): Verdict {
  const before = withMappings(backends, edit.backend, edit.before);
  const after = withMappings(backends, edit.backend, edit.after);
  const findingsIn = (state: Backend[]): BackendFinding[] =>
    findingsOf(state, limits).filter(({ backend }) => backend === edit.backend);

  const old = findingsIn(before);
  const findings = findingsIn(after);
  const added = without(findings.filter(isError), old).filter(({ key = '' }) => !edit.brokenBefore.includes(key));
  if (added.length > 0) return { refusal: listing('this edit adds errors', added.map(describeFinding)), warnings: [] };

  const userOf = (state: Backend[], caller: Caller): User | undefined => decide(state, caller, checksOf(limits));
  const losses = [
    ...(edit.editor ? lossesOfEditor(userOf(before, edit.editor), userOf(after, edit.editor)) : []),
    ...recentNodes
      .filter((node) => isNode(userOf(before, node)) && !isNode(userOf(after, node)))
      .map(({ identity }) => `it locks out nodes of ${identity.canonicalArn}, which signed in within the last hour`),
  ];
  const warnings = [
    ...(backends.some(({ name }) => name === edit.backend)
      ? []
      : [`the server does not read ${edit.backend}: it is not in backendMode`]),
    ...accessDiff(before, after).map(describeChange),
    // kubectl puts "Warning:" before each.
    ...errorsFirst(findings).map((finding) => `${isError(finding) ? 'error: ' : ''}${describeFinding(finding)}`),
  ];
  if (losses.length === 0 || edit.confirmedWith === edit.code) return { refusal: undefined, warnings };
  const annotation = `${CONFIRM_ANNOTATION}=${edit.code}`;
  const confirm = edit.isDeletion
    ? `To go ahead, give the object the annotation ${annotation} and delete it again`
    : `To go ahead, make the same edit with the annotation ${annotation}`;
  return { refusal: `${listing('this edit needs confirming', losses)}\n${confirm}`, warnings };
}

/** Lines are left out of the comparison, since any edit moves them. */
function without(findings: readonly BackendFinding[], old: readonly BackendFinding[]): BackendFinding[] {
  const signature = ({ code, key, object, entry, message }: BackendFinding): string =>
    JSON.stringify([code, object ?? key, entry, message]);
  const left = new Map<string, number>();
  for (const known of old.map(signature)) left.set(known, (left.get(known) ?? 0) + 1);
  const isOld = (finding: BackendFinding): boolean => {
    const count = left.get(signature(finding)) ?? 0;
    left.set(signature(finding), count - 1);
    return count > 0;
  };
  // Mending an ARN gives a name to the entry's other errors, which are no newer for that.
  return findings.filter((finding) => !isOld(finding) && !isOld({ ...finding, entry: undefined }));
}

/** A review's own steps, with the instance that was seen last in place of a lookup. */
function decide(
  backends: readonly Backend[],
  { identity, instance }: Caller,
  checks: readonly Check[],
): User | undefined {
  try {
    const found = match(backends, identity);
    const { node } = found.entry;
    if (
      node &&
      instance &&
      (faultOf(instance, identity, node.require) || node.regions?.includes(instance.region) === false)
    )
      return undefined;
    const user = renderUser(found.entry, identity, instance);
    return rule(checks, { ...found, identity, instance, user }).some(({ denial }) => denial) ? undefined : user;
  } catch (error) {
    if (error instanceof ReviewError) return undefined;
    throw error;
  }
}

const isNode = (user: User | undefined): boolean =>
  user?.username.startsWith('system:node:') === true && user.groups.includes('system:nodes');

function lossesOfEditor(before: User | undefined, after: User | undefined): string[] {
  if (!before) return [];
  if (!after) return [`it takes away your own mapping (${before.username})`];
  const groups = before.groups.filter((group) => !after.groups.includes(group));
  return [
    ...(groups.length > 0 ? [`it takes you out of ${groups.join(', ')}`] : []),
    ...(after.username === before.username ? [] : [`it renames you from ${before.username} to ${after.username}`]),
  ];
}

function listing(heading: string, lines: readonly string[]): string {
  const more = lines.length > MAX_LISTED ? [`and ${lines.length - MAX_LISTED} more`] : [];
  return [`${heading}:`, ...[...lines.slice(0, MAX_LISTED), ...more].map((line) => `  - ${line}`)].join('\n');
}
