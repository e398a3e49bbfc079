export const LATE = Symbol('late');

/** Stops waiting after `ms`. The work itself goes on, since others may share it. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | typeof LATE> {
  let timer: NodeJS.Timeout | undefined;
  try {
    return await Promise.race([work, new Promise<typeof LATE>((done) => (timer = setTimeout(done, ms, LATE)))]);
  } finally {
    clearTimeout(timer);
  }
}

/** Between half and all of an exponentially growing delay, so that replicas do not retry in step. */
export function jitteredBackoff(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}
