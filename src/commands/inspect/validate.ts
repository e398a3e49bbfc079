import type { Invocation } from '../../config/flags.ts';
import { didYouMean } from '../../core/near-miss.ts';
import { UserError } from '../../core/user-error.ts';
import { deadUnderGoTool, type BackendFinding } from '../../guard/audit-mappings.ts';
import { lookupFindings, lookupsOf } from '../../guard/lookups.ts';
import { unboundNames } from '../../guard/unbound.ts';
import { FINDING_CODES, isError } from '../../mapping/findings.ts';
import { splitList } from '../arguments.ts';
import { print, printJson } from '../output.ts';
import { withCluster } from '../with-cluster.ts';
import { loadMappings, type InputOptions, type Loaded } from './load.ts';
import { readRbacSubjects } from './read-cluster.ts';
import { placedFindings, showFinding } from './show-findings.ts';

export interface ValidateOptions extends InputOptions {
  readonly strict?: boolean;
  readonly live?: boolean;
  readonly ignore?: string;
}

export async function validate(invocation: Invocation, options: ValidateOptions): Promise<number> {
  const ignored = splitList(options.ignore) ?? [];
  const unknown = ignored.find((code) => !FINDING_CODES.some((known) => known === code));
  if (unknown) throw new UserError(`--ignore: ${unknown} is not a finding code; ${didYouMean(unknown, FINDING_CODES)}`);

  const loaded = await loadMappings(invocation, options);
  const further = [...deadUnderGoTool(loaded.backends), ...(options.live ? await liveFindings(loaded, options) : [])];
  const findings = placedFindings(loaded, further).filter(
    (finding) => isError(finding) || !ignored.includes(finding.code),
  );
  const errors = findings.filter(isError).length;

  if (options.output === 'json') {
    printJson({ findings: findings.map((finding) => ({ ...finding, sourceColumn: undefined })) });
  } else {
    for (const finding of findings) showFinding(finding, process.stdout);
    const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
    print(`${counted(errors, 'error')}, ${counted(findings.length - errors, 'warning')}`);
  }
  return (options.strict ? findings.length : errors) > 0 ? 1 : 0;
}

async function liveFindings({ settings, backends }: Loaded, options: ValidateOptions): Promise<BackendFinding[]> {
  const subjects = await withCluster(options, readRbacSubjects);
  const { probes } = (await import('../wiring/aws.ts')).wireLookups(settings);
  await probes.run(lookupsOf(backends));
  // A warning, because the role may trust the server and not whoever runs this.
  return [
    ...unboundNames(backends, subjects),
    ...lookupFindings(backends, (lookup) => probes.problemOf(lookup), 'warning'),
  ];
}
