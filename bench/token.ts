import { join } from 'node:path';
import { findProgram, prefixOf } from '../scripts/tools.js';
import { run } from '../test/cluster/support/programs.ts';
import { credentialsEnv } from '../test/support/aws/stand-in.ts';
import { scratchDir } from '../test/support/scratch.ts';
import { median } from './load.ts';
import { report } from './report.ts';
import { account, clusterID, region } from './targets.ts';

const RUNS = 11;

/** What kubectl waits for on every run: a new process, signing with keys from the environment. */
export async function token(aws) {
  const awsCli = findProgram('aws', [join(prefixOf('awscli'), 'bin')]) ?? findProgram('aws');
  if (!awsCli) {
    console.error('  This scenario needs the AWS CLI. Put it on PATH, or run: node scripts/install-tools.js');
    return report('token, as a share of aws eks get-token', NaN, '', 0.2);
  }
  // Neither calls AWS. The stand-in's CA is left out, since Node would spend its start reading certificates.
  const env = {
    ...credentialsEnv(aws.addUser({ account, name: 'developer' })),
    HTTPS_PROXY: aws.env.HTTPS_PROXY,
    AWS_REGION: region,
    HOME: scratchDir(),
  };
  const cli = process.env.TESTED_CLI ?? join(import.meta.dirname, '../dist/cli.js');
  const contenders = [
    { name: 'token', program: process.execPath, args: [cli, 'token', '-i', clusterID], times: [] },
    { name: 'aws eks get-token', program: awsCli, args: ['eks', 'get-token', '--cluster-name', clusterID], times: [] },
  ];
  // In turns, so that other load on the machine meets both alike.
  for (let round = 0; round < RUNS; round++) {
    for (const { program, args, times } of contenders) {
      const start = performance.now();
      await run(program, args, { env });
      times.push(performance.now() - start);
    }
  }
  for (const { name, times } of contenders) report(`${name}, median of ${RUNS}`, median(times), 'ms');
  const [ours, theirs] = contenders.map(({ times }) => median(times));
  report('token, as a share of aws eks get-token', ours / theirs, '', 0.2);
}
