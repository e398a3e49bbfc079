import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { runCli } from '../support/run-cli.ts';
import { scratchDir } from '../support/scratch.ts';
import { account, clusterID, startWorld } from './fixture.ts';

/** A stand-in, a server that admits the whole account, and ways to run `token` beside them. */
export async function startClientWorld() {
  const { aws, serve } = await startWorld();
  const server = await serve({ mapAccounts: [account] });
  const token = (env, args = [], input) =>
    runCli(['token', '-i', clusterID, ...args], { env: { ...aws.env, ...env }, input });

  /** Whom the server takes a run's token for. */
  async function arnOf(run) {
    const { code, stdout, stderr } = await run;
    expect(code, stderr).toBe(0);
    const { body, text } = await server.review(JSON.parse(stdout).status.token);
    return body.status?.user?.extra.arn[0] ?? text;
  }
  return { aws, token, arnOf };
}

/** A home folder whose ~/.aws/config has these sections. */
export function homeWith(sections, home = scratchDir()) {
  const lines = Object.entries(sections).flatMap(([name, fields]) => [
    `[${name}]`,
    ...Object.entries(fields).map(([key, value]) => `${key} = ${value}`),
  ]);
  mkdirSync(join(home, '.aws'), { recursive: true });
  writeFileSync(join(home, '.aws/config'), lines.join('\n'));
  return home;
}

export const keysOf = (user) => ({ aws_access_key_id: user.accessKeyId, aws_secret_access_key: user.secretAccessKey });

export async function expectFailure(run, message) {
  const { code, stdout, stderr } = await run;
  expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  expect(stderr).toMatch(/^error: .*\n$/);
}
