import type { BackendName } from '../core/backends.ts';
import { Denied } from '../core/reasons.ts';
import { quote } from '../core/text.ts';
import type { Check } from './grant.ts';

export type ReservedPrefixes = Partial<Record<BackendName, readonly string[]>>;

export function reservedPrefixCheck(reserved: ReservedPrefixes): Check {
  return ({ backend, identity, user }) => {
    const prefix = reserved[backend]?.find((candidate) => user.username.startsWith(candidate));
    if (prefix === undefined) return;
    throw new Denied(
      'username_reserved',
      `${backend} may not name ${identity.arn} ${quote(user.username)}: ${quote(prefix)} is reserved`,
    );
  };
}
