import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { compare } from './cpu.ts';
import { people } from './people.ts';
import { report } from './report.ts';
import { startOurs } from './targets.ts';

const examples = join(import.meta.dirname, '../config/policies');
const FIVE = [
  ...readdirSync(examples).flatMap((file) => parse(readFileSync(join(examples, file), 'utf8')).server.policies),
  { name: 'named-sessions', validations: [{ expression: "aws.sessionName.matches('^[a-z]+-[0-9]+$')" }] },
  {
    name: 'system-groups-for-nodes',
    variables: [{ name: 'system', expression: "user.groups.filter(g, g.startsWith('system:'))" }],
    validations: [{ expression: 'instance != null || size(variables.system) == 0' }],
  },
];

export async function policies(aws) {
  const { settings, repeated } = people(aws);
  const [none, five] = [await startOurs(aws, settings), await startOurs(aws, { ...settings, policies: FIVE })];
  const micros = await compare({ none: [none, repeated], five: [five, repeated] });
  report('no policies: CPU per review of a repeated token', micros.none, 'µs');
  report(`${FIVE.length} policies`, micros.five, 'µs');
  report('  over none', micros.five / micros.none, 'x', 1.15);
  await Promise.all([none.stop(), five.stop()]);
}
