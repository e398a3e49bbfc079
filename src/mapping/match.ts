import { parsePrincipalArn } from '../core/arn.ts';
import type { BackendName } from '../core/backends.ts';
import type { Identity } from '../core/identity.ts';
import { Denied, Unavailable } from '../core/reasons.ts';
import type { Mappings } from './compile.ts';
import { idSubject, placeOf, ssoSubjectOf, type Entry } from './entry.ts';

export interface Backend {
  readonly name: BackendName;
  /** Undefined until it has loaded, from its source or the snapshot. */
  readonly mappings: Mappings | undefined;
}

export interface Match {
  readonly backend: BackendName;
  readonly entry: Entry;
}

/** The entry that decides for this caller. Throws if there is none. */
export function match(backends: readonly Backend[], identity: Identity): Match {
  const subject = identity.canonicalArn.toLowerCase();
  const candidates = candidatesFor(backends, subject, identity.accountID, identity.principalID);
  const decider = candidates.find(({ entry }) => entry.key === 'mapNodes' || fits(entry, identity, subject));
  if (decider?.entry.invalid) {
    throw new Denied('node_entry_invalid', `the entry for ${identity.arn} at ${describeMatch(decider)} is invalid`);
  }
  if (decider && !fits(decider.entry, identity, subject)) throw mismatch(decider, identity);
  if (decider) return decider;

  const loading = backends.find(({ mappings }) => !mappings);
  if (loading)
    throw new Unavailable('mappings_not_loaded', `${loading.name} has not loaded yet, and may map ${identity.arn}`);
  if (candidates[0]) throw mismatch(candidates[0], identity);
  const names = backends.map(({ name }) => name).join(' or ');
  const caller = identity.arn === identity.canonicalArn ? '' : ` (the caller is ${identity.arn})`;
  throw new Denied('not_mapped', `no entry in ${names} maps ${identity.canonicalArn}${caller}`);
}

/** Every entry that names a caller, in the order in which they are asked. A `mapNodes` entry ends the list. */
export function candidatesFor(
  backends: readonly Backend[],
  subject: string,
  accountID: string,
  principalID = '',
): Match[] {
  const subjects = [idSubject(principalID), subject, ssoSubjectOf(subject) ?? '', accountID];
  const candidates: Match[] = [];
  for (const { name: backend, mappings } of backends) {
    const node = mappings?.nodes.get(subject);
    if (node) return [...candidates, { backend, entry: node }];
    for (const named of subjects) {
      const entry = mappings?.others.get(named);
      if (entry) candidates.push({ backend, entry });
    }
  }
  return candidates;
}

export const describeMatch = ({ backend, entry }: Match): string => `${backend} ${placeOf(entry)}`;

function fits(entry: Entry, identity: Identity, subject: string): boolean {
  if (entry.principalID !== undefined && entry.principalID !== identity.principalID) return false;
  const matchedByID = entry.arn !== undefined && entry.subject.startsWith('id:');
  return !matchedByID || parsePrincipalArn(entry.arn)?.canonical.toLowerCase() === subject;
}

function mismatch(candidate: Match, identity: Identity): Denied {
  const { principalID, arn } = candidate.entry;
  const wanted = `${describeMatch(candidate)} asks for ${principalID ?? arn}`;
  return new Denied(
    'principal_id_mismatch',
    `${identity.arn} has the id ${identity.principalID}, but ${wanted}; was it recreated or renamed?`,
  );
}
