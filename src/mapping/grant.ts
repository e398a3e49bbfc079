import type { Identity, User } from '../core/identity.ts';
import type { Instance } from '../core/node.ts';
import type { Match } from './match.ts';

/** What a mapping is about to give a caller. */
export interface Grant extends Match {
  readonly identity: Identity;
  readonly instance: Instance | undefined;
  readonly user: User;
}

/** Has the last word on a grant, by throwing Denied. */
export type Check = (grant: Grant) => void;
