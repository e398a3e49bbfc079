import { tool } from '../../../scripts/tools.js';
import { scratchDir } from '../../support/scratch.ts';
import { CLUSTER_ID } from './accounts.ts';
import { execUser } from './kubeconfig.ts';
import { run } from './programs.ts';

// An empty home folder hides the developer's own profiles.
const getTokenOn = (instance) => ({
  command: tool('aws'),
  args: ['eks', 'get-token', '--cluster-name', CLUSTER_ID, '--region', instance.region],
  env: { ...instance.env, HOME: scratchDir() },
});

/** A kubeconfig user that runs the real `aws eks get-token` on that instance. */
export const awsCliUser = (instance) => execUser(getTokenOn(instance));

export async function awsCliToken(instance) {
  const { command, args, env } = getTokenOn(instance);
  return JSON.parse(await run(command, args, { env })).status.token;
}
