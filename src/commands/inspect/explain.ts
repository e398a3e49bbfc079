import { NO_CLUSTER_ID, type Invocation } from '../../config/flags.ts';
import { isInstanceID, parsePrincipalArn } from '../../core/arn.ts';
import { UserError } from '../../core/user-error.ts';
import { failedStep, identityOfArn, nearMisses } from '../../guard/explain.ts';
import { checksOf, type Limits } from '../../guard/limits.ts';
import { describeFinding, isError } from '../../mapping/findings.ts';
import { requireInstanceSession } from '../../nodes/judge-instance.ts';
import { review, type Steps } from '../../review.ts';
import { TOKEN_PREFIX } from '../../token/format.ts';
import { printJson, printTable } from '../output.ts';
import { loadMappings, type InputOptions, type Loaded } from './load.ts';
import { describePlace, readable, showFinding } from './show-findings.ts';

export interface ExplainOptions extends InputOptions {
  readonly live?: boolean;
}

const EXIT_CODES = { allowed: 0, denied: 1, unavailable: 2 };

/** Runs the server's own review. Only a token is sent to STS, and only --live asks EC2. */
export async function explain(invocation: Invocation, options: ExplainOptions, written: string): Promise<number> {
  const loaded = readable(await loadMappings(invocation, options));
  const unusable = loaded.findings.find(
    (finding) => isError(finding) && (finding.key === 'policies' || finding.key === 'approval'),
  );
  if (unusable) throw new UserError(`cannot say what the server would do: ${describeFinding(unusable)}`);
  const caller = written.trim();
  const notes: string[] = [];
  const outcome = await review(caller.startsWith(TOKEN_PREFIX) ? caller : TOKEN_PREFIX, {
    verify: await verifierFor(caller, loaded),
    backends: () => loaded.backends,
    findInstance: options.live
      ? (await import('../wiring/aws.ts')).wireLookups(loaded.settings).findInstance
      : imaginedInstance(notes),
    checks: () => checksOf(notes.length > 0 ? withoutInstancePolicies(loaded.limits, notes) : loaded.limits),
    now: Date.now,
  });
  if (outcome.kind === 'foreign') throw new Error('unreachable: the token has our prefix');

  const { identity, match } = outcome.trail;
  if (match?.entry.principalID && !caller.startsWith(TOKEN_PREFIX))
    notes.push(`this holds only if the caller's id is ${match.entry.principalID}`);
  const place = match && loaded.locate(match.backend, match.entry);
  const failure = outcome.kind === 'allowed' ? undefined : outcome;
  const result = {
    outcome: outcome.kind,
    caller: identity?.arn,
    user: outcome.kind === 'allowed' ? outcome.user : undefined,
    entry: match && {
      backend: match.backend,
      key: match.entry.key,
      object: match.entry.object,
      file: place?.file,
      line: place?.line,
    },
    step: failure && failedStep(failure),
    reason: failure?.error.reason,
    message: failure?.error.message,
    verdicts: (outcome.trail.rulings ?? []).map(({ check, result, message, annotations }) => ({
      check,
      result,
      message,
      annotations,
    })),
    nearMisses: failure && identity && !match ? nearMisses(loaded.backends, identity) : [],
    notes,
  };

  for (const finding of loaded.findings) showFinding(finding, process.stderr);
  if (options.output === 'json') printJson(result);
  else {
    const rows = [
      ['outcome', result.outcome],
      ['caller', result.caller],
      ['username', result.user?.username],
      ['groups', result.user && (result.user.groups.join(', ') || '(none)')],
      [
        'entry',
        match && place && `${match.backend} ${match.entry.object ?? match.entry.key}, at ${describePlace(place)}`,
      ],
      ...result.verdicts.map(({ check, result: verdict, message, annotations = [] }) => [
        check,
        [verdict, message, ...annotations].filter(Boolean).join(': '),
      ]),
      ['failed step', result.step],
      ['reason', failure && `${result.reason}: ${result.message}`],
      ...result.nearMisses.map((text) => ['near miss', text]),
      ...notes.map((text) => ['note', text]),
    ];
    printTable(
      undefined,
      rows.filter((row): row is string[] => row[1] !== undefined),
    );
  }
  return EXIT_CODES[outcome.kind];
}

async function verifierFor(caller: string, { settings, backends }: Loaded): Promise<Steps['verify']> {
  const arn = parsePrincipalArn(caller);
  if (arn) return () => Promise.resolve(identityOfArn(caller, arn, backends));
  // It may be a secret, so it is not repeated.
  if (!caller.startsWith(TOKEN_PREFIX))
    throw new UserError(`pass the ARN of a role, session or user, or a token that starts with ${TOKEN_PREFIX}`);
  if (settings.clusterID === '') throw new UserError(NO_CLUSTER_ID);
  return (await import('../wiring/aws.ts')).wireVerifier(settings);
}

function imaginedInstance(notes: string[]): Steps['findInstance'] {
  return (identity) => {
    if (identity.sessionName !== '<session>') requireInstanceSession(identity);
    notes.push(
      'EC2 was not asked, so the instance and require are not checked; pass a session ARN and --live for that',
    );
    const id = isInstanceID(identity.sessionName) ? identity.sessionName : '';
    const unknown = {
      region: '',
      state: '',
      privateIP: '',
      vpcID: '',
      instanceProfileARN: '',
      tags: new Map<string, string>(),
    };
    return Promise.resolve({ ...unknown, id, accountID: identity.accountID, privateDNS: '<privateDNS>' });
  };
}

/** A verdict on an imagined instance would mean nothing. */
function withoutInstancePolicies(limits: Limits, notes: string[]): Limits {
  for (const { spec } of limits.policies.filter(({ usesInstance }) => usesInstance))
    notes.push(`policy ${spec.name} needs the instance, so it was not evaluated`);
  return { ...limits, policies: limits.policies.filter(({ usesInstance }) => !usesInstance) };
}
