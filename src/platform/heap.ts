import { PerformanceObserver } from 'node:perf_hooks';
import v8 from 'node:v8';

const OLD_GROWTH_PERCENT = 50;
// Both halves together. Smaller costs CPU, since every collection copies the reviews in flight.
const YOUNG_BYTES = 16 * 1024 * 1024;

/** V8 sizes its heap by the machine's memory, and a control plane has plenty. This sizes it by our needs instead. */
export function keepHeapSmall(): void {
  v8.setFlagsFromString(`--heap-growing-percent=${OLD_GROWTH_PERCENT}`);
  // For a heap this small, waking helper threads costs more than they save.
  v8.setFlagsFromString('--no-parallel-scavenge');

  // The young generation's maximum is fixed before any of our code runs, but its growth can be switched off.
  let mayGrow = true;
  new PerformanceObserver(() => {
    const size = v8.getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')?.space_size ?? 0;
    if (mayGrow === size < YOUNG_BYTES) return;
    mayGrow = !mayGrow;
    v8.setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  }).observe({ entryTypes: ['gc'] });
}
