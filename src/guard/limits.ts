import type { BackendName } from '../core/backends.ts';
import type { Identity } from '../core/identity.ts';
import { Denied } from '../core/reasons.ts';
import { denyingRuling, type Ruling } from '../core/ruling.ts';
import { quote } from '../core/text.ts';
import { hashOf } from '../mapping/canonical.ts';
import { couldRender } from '../mapping/could-render.ts';
import { findingAbout, type Entry } from '../mapping/entry.ts';
import type { Finding } from '../mapping/findings.ts';
import type { Match } from '../mapping/match.ts';
import { usernameTemplate } from '../mapping/templates.ts';
import { judgeApproval } from '../policy/approval.ts';
import type { Policy } from '../policy/compile.ts';
import { evaluatePolicies } from '../policy/evaluate.ts';
import type { ApprovalSpec } from '../policy/spec.ts';
import type { Check, Grant } from '../review.ts';

/** The bounds that the server's config file sets on what entries may grant. */
export interface Limits {
  readonly reservedPrefixes: Partial<Record<BackendName, readonly string[]>>;
  readonly approval: ApprovalSpec | undefined;
  readonly policies: readonly Policy[];
}

/** The last step of a review. What is not configured costs nothing. */
export function checksOf({ reservedPrefixes, approval, policies }: Limits): Check[] {
  const checks: Check[] = [];
  if (Object.keys(reservedPrefixes).length > 0) checks.push((grant) => judgeReserved(reservedPrefixes, grant));
  // The config file is the platform team's own, so its entries need no approval.
  if (approval)
    checks.push((grant) =>
      grant.backend === 'MountedFile'
        ? [{ check: 'approval', result: 'skip' }]
        : [judgeApproval(approval, grant, () => hashOf(grant.entry))],
    );
  if (policies.length > 0) checks.push(remembered((grant) => evaluatePolicies(policies, grant)));
  return checks;
}

/** What the same limits say about an entry before anyone has used it. */
export function limitFindings({ reservedPrefixes, approval }: Limits, { backend, entry }: Match): Finding[] {
  const findings: Finding[] = [];
  const username = usernameTemplate(entry)?.trim();

  const reserved = reservedPrefixOf(reservedPrefixes, backend, username ?? '');
  if (reserved !== undefined) {
    const message = `${backend} may not grant a username that starts with ${quote(reserved)}`;
    findings.push(findingAbout(entry, 'error', 'username_reserved', message, 'choose another username'));
  }

  if (!approval || backend === 'MountedFile') return findings;
  const guarded =
    approval.groups.find((group) => entry.groups.some((template) => couldRender(template.trim(), group, 'exactly'))) ??
    approval.usernamePrefixes.find((prefix) =>
      username === undefined ? arnCouldStartWith(entry, prefix) : couldRender(username, prefix, 'as a prefix'),
    );
  if (guarded === undefined || approval.hashes.includes(hashOf(entry))) return findings;
  const message = `${hashOf(entry)} is not approved, and the entry for ${entry.subject} can grant ${quote(guarded)}`;
  return [
    ...findings,
    findingAbout(entry, 'error', 'not_approved', message, 'have the hash added to server.approval.hashes'),
  ];
}

function reservedPrefixOf(
  reserved: Limits['reservedPrefixes'],
  backend: BackendName,
  name: string,
): string | undefined {
  return reserved[backend]?.find((prefix) => name.startsWith(prefix));
}

/** An entry without a username gives its callers their canonical ARN. */
function arnCouldStartWith({ key, subject }: Entry, written: string): boolean {
  const prefix = written.toLowerCase();
  const overlaps = (stem: string): boolean => stem.startsWith(prefix) || prefix.startsWith(stem);
  if (subject.startsWith('id:')) return overlaps('arn:');
  if (key === 'mapAccounts') return overlaps('arn:') && subject.startsWith(prefix.split(':')[4] ?? '');
  return subject.endsWith('*') ? overlaps(subject.slice(0, -1)) : subject.startsWith(prefix);
}

function judgeReserved(reserved: Limits['reservedPrefixes'], { backend, identity, user }: Grant): Ruling[] {
  const prefix = reservedPrefixOf(reserved, backend, user.username);
  if (prefix === undefined) return [];
  const message = `${backend} may not name ${identity.arn} ${quote(user.username)}: ${quote(prefix)} is reserved`;
  return [denyingRuling('reserved prefixes', new Denied('username_reserved', message))];
}

/** A policy sees nothing but the grant, so its rulings stand until the identity, the entry or the instance is another. */
function remembered(check: Check): Check {
  const last = new WeakMap<Identity, Pick<Grant, 'entry' | 'instance'> & { rulings: readonly Ruling[] }>();
  return (grant) => {
    const { identity, entry, instance } = grant;
    const known = last.get(identity);
    if (known?.entry === entry && known.instance === instance) return known.rulings;
    const rulings = check(grant);
    last.set(identity, { entry, instance, rulings });
    return rulings;
  };
}
