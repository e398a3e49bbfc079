import { setTimeout as sleep } from 'node:timers/promises';
import type { Instance } from '../core/node.ts';
import { Unavailable } from '../core/reasons.ts';
import { Ec2Failure, HELD_BACK, type Ec2Region } from './ec2-region.ts';

interface Question {
  readonly id: string;
  readonly resolve: (instance: Instance | undefined) => void;
  readonly reject: (error: unknown) => void;
}

// EC2's limit for one filter's values.
const MAX_BATCH = 200;
const MAX_PENDING = 20_000;
const MAX_BATCHES_IN_FLIGHT = 8;
const IDLE_GATHER_MS = 1;
const BUSY_GATHER_MS = 300;
const BATCH_DEADLINE_MS = 6000;

/** Gathers questions about instances into few calls: at once when idle, and in full batches when nodes crowd in. */
export class Batcher {
  private readonly pending = new Map<string, Promise<Instance | undefined>>();
  private readonly waiting: Question[] = [];
  private batchesInFlight = 0;
  private busyUntil = 0;
  private draining = false;

  constructor(
    private readonly ec2: Pick<Ec2Region, 'byFilter' | 'byIDs'>,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  /** Undefined means that EC2 answered, and knows no such instance. */
  describe(id: string): Promise<Instance | undefined> {
    const shared = this.pending.get(id);
    if (shared) return shared;
    if (this.pending.size >= MAX_PENDING) {
      return Promise.reject(new Unavailable('overloaded', 'too many instance lookups are waiting'));
    }
    const answer = new Promise<Instance | undefined>((resolve, reject) =>
      this.waiting.push({ id, resolve, reject }),
    ).finally(() => this.pending.delete(id));
    this.pending.set(id, answer);
    if (!this.draining) void this.drain();
    return answer;
  }

  private async drain(): Promise<void> {
    this.draining = true;
    while (this.waiting.length > 0) {
      do await sleep(IDLE_GATHER_MS);
      while (this.shouldGather());
      const batch = this.waiting.splice(0, MAX_BATCH);
      if (batch.length > 1 || this.batchesInFlight > 0) this.busyUntil = performance.now() + BUSY_GATHER_MS;
      this.batchesInFlight++;
      void this.answer(batch, 'byFilter', performance.now() + BATCH_DEADLINE_MS).finally(() => this.batchesInFlight--);
    }
    this.draining = false;
  }

  private shouldGather(): boolean {
    if (this.batchesInFlight >= MAX_BATCHES_IN_FLIGHT) return true;
    return this.waiting.length < MAX_BATCH && performance.now() < this.busyUntil;
  }

  private async answer(
    batch: Question[],
    how: 'byFilter' | 'byIDs',
    deadline: number,
    outage?: unknown,
  ): Promise<void> {
    try {
      const found = await this.ec2[how](
        batch.map(({ id }) => id),
        deadline,
      );
      const byID = new Map(found.map((instance) => [instance.id, instance]));
      for (const { id, resolve } of batch) resolve(byID.get(id));
    } catch (error) {
      const failure = error instanceof Ec2Failure ? error.failure : undefined;
      const unknownID = how === 'byIDs' && failure?.code.startsWith('InvalidInstanceID.') === true;
      const cause = failure?.kind === 'server' ? error : outage;

      if (failure?.kind === 'server' && how === 'byFilter') {
        // During a zone's disruption, filtered calls can fail while calls that name healthy instances work.
        await this.answer(batch, 'byIDs', deadline, cause);
      } else if ((unknownID || failure?.kind === 'server') && batch.length > 1) {
        // One bad id fails the whole call, so halve the batch until it stands alone.
        await this.answer(batch.slice(0, batch.length >> 1), 'byIDs', deadline, cause);
        await this.answer(batch.slice(batch.length >> 1), 'byIDs', deadline, cause);
      } else if (unknownID) {
        batch[0]?.resolve(undefined);
      } else {
        // If the fallback used the rate limit up, the fault to report is the one that caused it.
        const reported = failure === HELD_BACK ? (outage ?? error) : error;
        this.onFailure(reported);
        for (const { reject } of batch) reject(reported);
      }
    }
  }
}
