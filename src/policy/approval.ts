import { Denied } from '../core/reasons.ts';
import { denyingRuling, type Ruling } from '../core/ruling.ts';
import { quote } from '../core/text.ts';
import type { Subject } from './inputs.ts';
import type { ApprovalSpec } from './spec.ts';

/** Judges the rendered user, so that no template can slip past. `hash` is that of the entry which grants it. */
export function judgeApproval(
  { groups, usernamePrefixes, hashes }: ApprovalSpec,
  { identity, user }: Subject,
  hash: () => string,
): Ruling {
  const check = 'approval';
  const guarded = usernamePrefixes.some((prefix) => user.username.startsWith(prefix))
    ? user.username
    : user.groups.find((group) => groups.includes(group));
  if (guarded === undefined) return { check, result: 'skip' };
  if (hashes.includes(hash())) return { check, result: 'pass', message: hash() };
  const message = `the entry for ${identity.arn} grants ${quote(guarded)}, which needs ${hash()} in server.approval.hashes`;
  return denyingRuling(check, new Denied('not_approved', message));
}
