import type { TokenBucket } from 'limiter';
import { setTimeout as sleep } from 'node:timers/promises';
import { jitteredBackoff } from '../platform/deadline.ts';
import { fullBucket } from '../platform/token-bucket.ts';

export interface Rate {
  readonly qps: number;
  readonly burst: number;
}

/** Our share of one account's EC2 quota in one region, which everything else in that account draws on too. */
export class RateLimit {
  private readonly bucket: TokenBucket;
  private pausedUntil = 0;
  private failures = 0;

  constructor({ qps, burst }: Rate) {
    this.bucket = fullBucket(qps, burst);
  }

  /** Waits for leave to make one call. False if it would come after `deadline`, a `performance.now()` time. */
  async take(deadline: number): Promise<boolean> {
    for (;;) {
      const paused = this.pausedUntil - performance.now();
      if (paused <= 0 && this.bucket.tryRemoveTokens(1)) return true;
      const wait = Math.max(paused, this.bucket.getWaitTime(1), 1);
      if (performance.now() + wait > deadline) return false;
      await sleep(wait);
    }
  }

  backOff(): void {
    this.pausedUntil = performance.now() + jitteredBackoff(++this.failures, 200, 2000);
  }

  succeeded(): void {
    this.failures = 0;
  }
}
