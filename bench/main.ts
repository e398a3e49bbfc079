// Usage: npm run bench -- [--peer <Go binary>] [scenario...]
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startAws } from '../test/support/aws/stand-in.ts';
import '../test/support/loopback-only.js';
import { cpu, entries, peer } from './cpu.ts';
import { policies } from './policies.ts';
import { memory } from './memory.ts';
import { missedTargets } from './report.ts';
import { accounts, idle, storm } from './storm.ts';
import { token } from './token.ts';

const scenarios = { cpu, peer, storm, accounts, idle, entries, policies, memory, token };
const { values, positionals } = parseArgs({ options: { peer: { type: 'string' } }, allowPositionals: true });

const unknown = positionals.find((name) => !Object.hasOwn(scenarios, name));
if (unknown || process.platform !== 'linux') {
  console.error(
    unknown ? `No scenario ${unknown}; try ${Object.keys(scenarios).join(', ')}` : 'The benchmark needs Linux.',
  );
  process.exit(2);
}

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of positionals.length > 0 ? positionals : Object.keys(scenarios)) {
  console.log(`\n${name}`);
  const aws = await startAws();
  await scenarios[name](aws, values);
  await aws.close();
}
console.log(`\nTargets missed: ${missedTargets()}`);
process.exit(missedTargets() > 0 ? 1 : 0);
