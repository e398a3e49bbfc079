import { Denied, Unavailable } from '../core/reasons.ts';
import { SCRUBBED, scrubber } from '../core/scrub.ts';
import type { Outcome } from '../review.ts';

/** Marks the outcomes of these accounts' callers, and takes their AWS identity out of any error. */
export function outcomeScrubber(accounts: readonly string[]): (outcome: Outcome) => Outcome {
  const scrub = scrubber(accounts);
  return (outcome) => {
    if (accounts.length === 0 || outcome.kind === 'foreign') return outcome;
    const { identity } = outcome.trail;
    const scrubbed = identity !== undefined && accounts.includes(identity.accountID);
    const trail = { ...outcome.trail, scrubbed };
    if (outcome.kind === 'allowed') return { ...outcome, trail };

    const ids = scrubbed ? [identity.principalID, identity.accessKeyID, identity.sessionName] : [];
    const message = ids
      .reduce<string>((text, id) => (id ? text.replaceAll(id, SCRUBBED) : text), scrub(outcome.error.message))
      .replace(/\bA[IR][DO]A[A-Z0-9]+/g, (id) => (scrubbed ? SCRUBBED : id));
    return outcome.kind === 'denied'
      ? { ...outcome, trail, error: new Denied(outcome.error.reason, message) }
      : { ...outcome, trail, error: new Unavailable(outcome.error.reason, message) };
  };
}
