import { spawnCli } from './spawn-cli.ts';

/** Runs the built command to its end. */
export async function runCli(args, { input, ...options } = {}) {
  const { child, output, ended } = spawnCli(args, options);
  child.stdin.end(input);
  return { code: await ended, ...output };
}
