import type { BackendName } from '../core/backends.ts';
import type { Identity } from '../core/identity.ts';
import { Denied, Unavailable } from '../core/reasons.ts';
import type { Mappings } from './compile.ts';
import { ssoSubjectOf, type Entry } from './entry.ts';

export interface Backend {
  readonly name: BackendName;
  /** Undefined until it has loaded, from its source or the snapshot. */
  readonly mappings: Mappings | undefined;
}

export interface Match {
  readonly backend: BackendName;
  readonly entry: Entry;
}

/** The entry that decides for this caller, asking backends in order. Throws if there is none. */
export function match(backends: readonly Backend[], identity: Identity): Match {
  const subject = identity.canonicalArn.toLowerCase();
  const fits = (entry: Entry): boolean => entry.principalID === undefined || entry.principalID === identity.principalID;
  let pinnedToAnother: Match | undefined;

  for (const { name: backend, mappings } of backends) {
    if (!mappings) continue;
    const node = mappings.nodes.get(subject);
    if (node?.invalid) {
      throw new Denied(
        'node_entry_invalid',
        `the entry for ${identity.arn} at ${backend} mapNodes line ${node.line} is invalid`,
      );
    }
    if (node && !fits(node)) throw mismatch({ backend, entry: node }, identity);
    if (node) return { backend, entry: node };

    for (const candidate of [subject, ssoSubjectOf(subject), identity.accountID]) {
      const entry = candidate === undefined ? undefined : mappings.others.get(candidate);
      if (entry && fits(entry)) return { backend, entry };
      if (entry) pinnedToAnother ??= { backend, entry };
    }
  }

  const loading = backends.find(({ mappings }) => !mappings);
  if (loading)
    throw new Unavailable('mappings_not_loaded', `${loading.name} has not loaded yet, and may map ${identity.arn}`);
  if (pinnedToAnother) throw mismatch(pinnedToAnother, identity);
  const names = backends.map(({ name }) => name).join(' or ');
  const caller = identity.arn === identity.canonicalArn ? '' : ` (the caller is ${identity.arn})`;
  throw new Denied('not_mapped', `no entry in ${names} maps ${identity.canonicalArn}${caller}`);
}

function mismatch({ backend, entry }: Match, identity: Identity): Denied {
  const place = `${backend} ${entry.key} line ${entry.line}`;
  const message = `${identity.arn} has the id ${identity.principalID}, but ${place} asks for ${entry.principalID}; was it recreated?`;
  return new Denied('principal_id_mismatch', message);
}
