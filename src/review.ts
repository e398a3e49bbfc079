import type { Identity, User } from './core/identity.ts';
import type { Instance } from './core/node.ts';
import { Denied, Unavailable } from './core/reasons.ts';
import type { Ruling } from './core/ruling.ts';
import { match, type Backend, type Match } from './mapping/match.ts';
import { renderUser } from './mapping/templates.ts';
import type { FindInstance } from './nodes/find-instance.ts';
import { TOKEN_PREFIX } from './token/format.ts';
import type { VerifyToken } from './token/verify.ts';

/** What an entry is about to give a caller. */
export interface Grant extends Match {
  readonly identity: Identity;
  readonly instance: Instance | undefined;
  readonly user: User;
}

export type Check = (grant: Grant) => readonly Ruling[];

export interface Steps {
  /** Parses the token and asks STS. */
  readonly verify: VerifyToken;
  readonly backends: () => readonly Backend[];
  readonly findInstance: FindInstance;
  readonly checks: () => readonly Check[];
  readonly now: () => number;
}

/** What a review had learnt by the time it ended. */
export interface Trail {
  identity?: Identity;
  match?: Match;
  instance?: Instance;
  rulings?: readonly Ruling[];
  /** The caller's AWS identity must be kept out of the reply and the log. */
  scrubbed?: boolean;
}

export type Outcome =
  | { readonly kind: 'allowed'; readonly identity: Identity; readonly user: User; readonly trail: Trail }
  | { readonly kind: 'denied'; readonly error: Denied; readonly trail: Trail }
  | { readonly kind: 'unavailable'; readonly error: Unavailable; readonly trail: Trail }
  /** The token is another authenticator's. */
  | { readonly kind: 'foreign' };

// Leaves room to reply within the 8 s that we promise.
const REVIEW_BUDGET_MS = 7500;

/** Never rejects: a fault of our own is "could not find out". */
export async function review(token: string, steps: Steps): Promise<Outcome> {
  if (!token.startsWith(TOKEN_PREFIX)) return { kind: 'foreign' };
  const deadline = steps.now() + REVIEW_BUDGET_MS;
  const trail: Trail = {};
  try {
    const identity = (trail.identity = await steps.verify(token));
    const { backend, entry } = (trail.match = match(steps.backends(), identity));
    const instance = (trail.instance = entry.node && (await steps.findInstance(identity, entry.node, deadline)));
    const user = renderUser(entry, identity, instance);
    trail.rulings = rule(steps.checks(), { backend, entry, identity, instance, user });
    const error = trail.rulings.find(({ denial }) => denial)?.denial;
    return error ? { kind: 'denied', error, trail } : { kind: 'allowed', identity, user, trail };
  } catch (error) {
    if (error instanceof Denied) return { kind: 'denied', error, trail };
    return { kind: 'unavailable', error: error instanceof Unavailable ? error : internalError(error), trail };
  }
}

/** Every check is heard, even after a denial, so that the log and `explain` show them all. */
export function rule(checks: readonly Check[], grant: Grant): readonly Ruling[] {
  if (checks.length === 0) return [];
  // The apiserver passes names on in HTTP headers, where "system:masters " loses its space.
  const user = { username: grant.user.username.trim(), groups: grant.user.groups.map((group) => group.trim()) };
  const judged = { ...grant, user };
  return checks.reduce<readonly Ruling[]>((rulings, check) => rulings.concat(check(judged)), []);
}

// An unexpected error's message could hold anything, the token included, so only its type and place are kept.
function internalError(error: unknown): Unavailable {
  const { name = 'an error', stack = '' } = error instanceof Error ? error : {};
  return new Unavailable('internal_error', `${name} ${/^ {4}(at [\w.<> ]+)/m.exec(stack)?.[1] ?? ''}`.trim());
}
