import { dirname } from 'node:path';
import { tool } from '../../../scripts/tools.js';
import { attempt, run } from './programs.ts';

/** kubectl with one kubeconfig. All methods but `attempt` throw its standard error when it fails. */
export function kubectlWith(kubeconfig) {
  const env = { KUBECONFIG: kubeconfig, HOME: dirname(kubeconfig) };
  const text = (args, input) => run(tool('kubectl'), args, { env, input });
  const json = async (args, input) => JSON.parse(await text([...args, '--output=json'], input));
  const list = (items) => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

  return {
    kubeconfig,
    run: text,
    json,
    attempt: (args, input) => attempt(tool('kubectl'), args, { env, input }),
    apply: (...objects) => text(['apply', '--validate=false', '--filename=-'], list(objects)),
    create: (object) => json(['create', '--validate=false', '--filename=-'], JSON.stringify(object)),
    whoami: async () => (await json(['auth', 'whoami'])).status.userInfo,
  };
}
