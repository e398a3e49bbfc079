import type { Invocation } from '../../config/flags.ts';
import { accessOf } from '../../guard/access-diff.ts';
import { effectiveMatches, nameOf } from '../../guard/subjects.ts';
import { hashOf } from '../../mapping/canonical.ts';
import { printJson, printTable } from '../output.ts';
import { loadMappings, type InputOptions } from './load.ts';
import { showErrors } from './show-findings.ts';

export async function list(invocation: Invocation, options: InputOptions): Promise<number> {
  const loaded = await loadMappings(invocation, options);
  const mappings = effectiveMatches(loaded.backends).map((found) => ({
    backend: found.backend,
    key: found.entry.key,
    object: found.entry.object,
    subject: nameOf(found),
    ...accessOf(found),
    hash: hashOf(found.entry),
  }));

  if (options.output === 'json') {
    printJson({ mappings });
  } else {
    printTable(
      ['BACKEND', 'ENTRY', 'CALLER', 'USERNAME', 'GROUPS', 'CONDITIONS', 'HASH'],
      mappings.map(({ backend, key, object, subject, username, groups, conditions, hash }) => [
        backend,
        object ?? key,
        subject,
        username,
        groups.join(','),
        Object.keys(conditions).join(','),
        hash,
      ]),
    );
  }
  return showErrors(loaded) ? 1 : 0;
}
