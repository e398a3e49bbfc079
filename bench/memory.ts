import { connect, median } from './load.ts';
import { people } from './people.ts';
import { report } from './report.ts';
import { startOurs } from './targets.ts';
import { peakMB, residentMB } from './usage.ts';

const TOKENS = 500_000;
const STEP = 10_000;

export async function memory(aws) {
  aws.latency.sts = 20;
  const { settings, distinct } = people(aws);
  const ours = await startOurs(aws, settings);
  const client = connect(ours, 64);
  const samples = [];
  for (let sent = 0; sent < TOKENS; sent += STEP) {
    await client.drive(STEP, distinct);
    samples.push(residentMB(ours.pid));
  }

  const fifths = [0, 1, 2, 3, 4].map((n) =>
    median(samples.slice((n * samples.length) / 5, ((n + 1) * samples.length) / 5)),
  );
  fifths.forEach((mb, n) => report(`median resident memory up to ${((n + 1) * TOKENS) / 5} tokens`, mb, 'MB'));
  // The caches are full within the first fifth.
  report('  last fifth over the second', fifths[4] / fifths[1], 'x', 1.05);
  report('peak resident memory', peakMB(ours.pid), 'MB', 160);
  await client.close();
  await ours.stop();
}
