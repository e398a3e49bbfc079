import { afterAll, expect } from 'vitest';
import { startAws } from '../support/aws/stand-in.ts';
import { runServer } from '../support/run-server.ts';
import { makeToken } from '../support/token.ts';

export const clusterID = 'prod.example.com';
export const account = '111122223333';
export const region = 'us-west-2';

const running = [];
afterAll(() => Promise.all(running.map((stop) => stop())));

/** A stand-in, and `serve`, which starts a server beside it. Both end with the test file. */
export async function startWorld(options) {
  const aws = await startAws(options);
  running.push(aws.close);

  async function serve(settings, { env, ...rest } = {}) {
    const config = settings && { clusterID, server: settings };
    const server = await runServer({ config, env: { ...aws.env, ...env }, ...rest });
    running.push(server.stop);
    const login = (credentials, token) => server.review(makeToken(credentials, { clusterID, ...token }));
    return {
      ...server,
      login,
      usernameOf: async (credentials, token) => (await login(credentials, token)).body.status?.user?.username,
    };
  }
  return { aws, serve };
}

export function expectDenied({ status, body }, reason) {
  expect({ status, ...body.status }).toEqual({
    status: 200,
    authenticated: false,
    error: expect.stringMatching(`^${reason}: .`),
  });
}

export function expectUnavailable({ status, headers, text }, reason) {
  expect([429, 502, 503, 504], text).toContain(status);
  expect(headers).not.toHaveProperty('retry-after');
  expect(text).toContain(reason);
}
