import { LRUCache } from 'lru-cache';
import type { Identity } from '../core/identity.ts';
import type { Instance } from '../core/node.ts';
import type { Outcome } from '../review.ts';

export interface Caller {
  readonly identity: Identity;
  readonly instance?: Instance;
}

const HOUR_MS = 3_600_000;
const MAX_REMEMBERED = 2000;

/** Whom this server has let in lately, as far as the guard needs to know. It is lost at a restart. */
export class RecentCallers {
  private readonly nodeRoles = new LRUCache<string, Caller & { at: number }>({ max: MAX_REMEMBERED });
  private readonly scrubbed = new LRUCache<string, Identity>({ max: MAX_REMEMBERED });

  constructor(private readonly now: () => number) {}

  note(outcome: Outcome): Outcome {
    if (outcome.kind !== 'allowed') return outcome;
    const { identity, user, trail } = outcome;
    if (user.username.startsWith('system:node:'))
      this.nodeRoles.set(identity.canonicalArn, { identity, instance: trail.instance, at: this.now() });
    if (trail.scrubbed) this.scrubbed.set(user.username, identity);
    return outcome;
  }

  /** The latest node of each role that nodes used in the last hour. */
  nodes(): Caller[] {
    return [...this.nodeRoles.values()].filter(({ at }) => this.now() - at < HOUR_MS);
  }

  /** A scrubbed account's user carries no AWS identity, so the apiserver cannot hand it back. */
  scrubbedIdentity(username: string): Identity | undefined {
    return this.scrubbed.get(username);
  }
}
