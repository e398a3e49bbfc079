import { setTimeout as sleep } from 'node:timers/promises';
import { parsePrincipalArn } from '../core/arn.ts';
import { messageOf } from '../core/text.ts';
import { KubeError, type KubeClient } from '../kube/client.ts';
import { IDENTITY_MAPPINGS, type IdentityMapping } from '../kube/identity-mappings.ts';
import type { Logger } from '../platform/log.ts';

const RETRY_MS = 10_000;

/** Writes each IAMIdentityMapping's status, one at a time, and only where it differs. */
export class StatusWriter {
  private queue: IdentityMapping[] = [];
  private writing = false;
  private lastError = '';

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
  ) {}

  update(objects: readonly IdentityMapping[]): void {
    this.queue = [...objects];
    if (!this.writing) void this.drain();
  }

  private async drain(): Promise<void> {
    this.writing = true;
    for (let object = this.queue.pop(); object; object = this.queue.pop()) {
      const { queue } = this;
      try {
        await this.write(object);
      } catch (error) {
        // Someone else changed or deleted it first, and the watch will say so.
        if (error instanceof KubeError && (error.status === 409 || error.status === 404)) continue;
        const message = messageOf(error);
        if (message !== this.lastError)
          this.log.warn({ object: object.metadata.name, error: message }, 'cannot write the status');
        this.lastError = message;
        queue.unshift(object);
        await sleep(RETRY_MS);
      }
    }
    this.writing = false;
  }

  private async write({ metadata: { name, resourceVersion }, spec, status }: IdentityMapping): Promise<void> {
    const canonicalARN = parsePrincipalArn(spec?.arn ?? '')?.canonical.toLowerCase() ?? '';
    if ((status?.canonicalARN ?? '') === canonicalARN) return;
    const patch = { metadata: { resourceVersion }, status: { canonicalARN } };
    await this.client.request('PATCH', `${IDENTITY_MAPPINGS.path}/${encodeURIComponent(name)}/status`, patch);
  }
}
