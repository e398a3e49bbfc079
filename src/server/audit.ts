import type { Fields, Logger } from '../platform/log.ts';
import type { Outcome } from '../review.ts';
import { uidOf } from './token-review.ts';

export interface Audit {
  reviewed(outcome: Outcome, client: string | undefined, durationMs: number): void;
  malformed(problem: string, client: string | undefined): void;
}

/** One line per review. Messages and field names are the Go tool's where it has them. */
export function auditLog(log: Logger): Audit {
  return {
    reviewed(outcome, client, durationMs) {
      if (outcome.kind === 'foreign') return log.info({ outcome: 'foreign', client }, 'not an IAM token');
      const { identity, match } = outcome.trail;
      const allowed = outcome.kind === 'allowed';
      const fields: Fields = {
        outcome: outcome.kind,
        reason: allowed ? undefined : outcome.error.reason,
        error: allowed ? undefined : outcome.error.message,
        username: allowed ? outcome.user.username : undefined,
        groups: allowed ? outcome.user.groups : undefined,
        uid: allowed ? uidOf(outcome.identity) : undefined,
        arn: identity?.canonicalArn,
        session: identity?.sessionName,
        accesskeyid: identity?.accessKeyID,
        backend: match?.backend,
        client,
        durationMs: Math.round(durationMs),
      };
      if (allowed) log.info(fields, 'access granted');
      else if (outcome.kind === 'denied') log.warn(fields, 'access denied');
      else log.error(fields, 'access unavailable');
    },
    malformed: (problem, client) => log.warn({ outcome: 'malformed', error: problem, client }, 'request refused'),
  };
}
