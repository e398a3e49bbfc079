import { parsePrincipalArn, type PrincipalArn } from '../core/arn.ts';
import { sessionNameOf, type Identity } from '../core/identity.ts';
import { nearMiss } from '../core/near-miss.ts';
import { ssoSubjectOf } from '../mapping/entry.ts';
import { describeFinding, isError } from '../mapping/findings.ts';
import { candidatesFor, describeMatch, type Backend, type Match } from '../mapping/match.ts';
import type { Outcome } from '../review.ts';
import { allMatches, nameOf } from './subjects.ts';

export type Step = 'parse' | 'verify' | 'match' | 'look up' | 'render' | 'check';

const MAX_NEAR_MISSES = 10;

/** The caller that an ARN stands for. What only STS could say is a placeholder, or is taken from the entry. */
export function identityOfArn(written: string, arn: PrincipalArn, backends: readonly Backend[]): Identity {
  const subject = arn.canonical.toLowerCase();
  const byID = allMatches(backends).find(
    ({ entry }) =>
      entry.subject.startsWith('id:') && parsePrincipalArn(entry.arn ?? '')?.canonical.toLowerCase() === subject,
  );
  return {
    arn: written,
    canonicalArn: arn.canonical,
    accountID: arn.accountID,
    principalID:
      byID?.entry.subject.slice('id:'.length) ??
      candidatesFor(backends, subject, arn.accountID)[0]?.entry.principalID ??
      '<principal id>',
    sessionName: arn.kind === 'role' ? '<session>' : sessionNameOf(arn),
    accessKeyID: '<access key id>',
    signingRegion: '',
  };
}

export function failedStep({ error, trail }: Extract<Outcome, { error: unknown }>): Step {
  if (!trail.identity) return error.reason.startsWith('token_') ? 'parse' : 'verify';
  if (!trail.match) return 'match';
  if (trail.match.entry.node && !trail.instance) return 'look up';
  return error.reason === 'username_empty' ? 'render' : 'check';
}

/** Entries and faults that look as if they were meant for this caller. */
export function nearMisses(backends: readonly Backend[], identity: Identity): string[] {
  const caller = parsePrincipalArn(identity.canonicalArn);
  if (!caller) return [];
  const subject = caller.canonical.toLowerCase();

  const faults = backends.flatMap(({ name, mappings }) =>
    (mappings?.findings ?? []).filter(isError).flatMap((finding) => {
      const named =
        finding.entry === subject || (finding.entry !== undefined && finding.entry === ssoSubjectOf(subject));
      // Where no entry could be read, any of its callers may be affected.
      const unreadable =
        finding.entry === undefined &&
        (!finding.code.endsWith('_arn') || finding.message.toLowerCase().includes(caller.name.toLowerCase()));
      return named || unreadable
        ? [`${named ? 'its entry is invalid' : 'an entry cannot be read'}: ${name} ${describeFinding(finding)}`]
        : [];
    }),
  );
  const lookalikes = allMatches(backends).flatMap((found) => {
    const difference = differenceFrom(caller, found);
    return difference ? [`${difference}: ${nameOf(found)} (${describeMatch(found)})`] : [];
  });
  return [...faults, ...lookalikes].slice(0, MAX_NEAR_MISSES);
}

function differenceFrom(caller: PrincipalArn, { entry }: Match): string | undefined {
  const withoutSuffix = (name: string): string =>
    name.toLowerCase().replace(/^(awsreservedsso_.+_)[0-9a-f]{16}$/, '$1');
  const other = parsePrincipalArn(entry.subject.replace(/\*$/, '0'.repeat(16)));
  if (!other || entry.subject === caller.canonical.toLowerCase()) return undefined;
  const [ours, theirs] = [withoutSuffix(caller.name), withoutSuffix(other.name)];
  const sameAccount = other.accountID === caller.accountID;

  if (ours !== theirs)
    return sameAccount && nearMiss(ours, [theirs]) ? 'a similar name in the same account' : undefined;
  if (!sameAccount) return `the same ${other.kind} in another account`;
  if (other.partition !== caller.partition) return 'the same name in another partition';
  return other.kind === caller.kind
    ? `the same ${other.kind} with another path or suffix`
    : `a ${other.kind} of the same name`;
}
