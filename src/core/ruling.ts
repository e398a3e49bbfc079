import type { Denied } from './reasons.ts';

/** What one check made of a grant. */
export interface Ruling {
  readonly check: string;
  /** `audit` would deny, were it enforced. `ignored` could not be evaluated, and is allowed to fail. */
  readonly result: 'pass' | 'skip' | 'audit' | 'ignored' | 'deny';
  readonly message?: string;
  readonly denial?: Denied;
  readonly annotations?: readonly string[];
}

export const denyingRuling = (check: string, denial: Denied): Ruling => ({
  check,
  result: 'deny',
  message: denial.message,
  denial,
});
