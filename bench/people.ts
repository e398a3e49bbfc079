import { makeToken } from '../test/support/token.ts';
import { bodyOf } from './load.ts';
import { account, clusterID, region } from './targets.ts';

/** Settings that map `entries` roles, and two kinds of job for one of them. */
export function people(aws, entries = 20) {
  const roles = Array.from({ length: entries }, (_, n) => aws.addRole({ account, name: `team-${n}` }));
  const mapRoles = roles.map(({ arn }) => ({
    rolearn: arn,
    username: 'dev:{{SessionName}}',
    groups: ['developers', 'viewers'],
  }));
  let sessions = 0;

  function newJob(afterwards) {
    const name = `person-${sessions++}`;
    const credentials = aws.session(roles.at(-1).arn, name);
    // The global host, because it is the one that every Go build knows.
    const body = bodyOf(makeToken(credentials, { clusterID, region, host: 'sts.amazonaws.com' }));
    return { body, check: (_status, review) => (afterwards?.(credentials), review.user?.username === `dev:${name}`) };
  }
  const regulars = Array.from({ length: 100 }, () => newJob());

  return {
    settings: { mapRoles },
    // Each token has a credential of its own, which is the most work for every cache.
    distinct: () => newJob(aws.revoke),
    repeated: (n) => regulars[n % regulars.length],
  };
}
