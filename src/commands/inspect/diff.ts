import type { Invocation } from '../../config/flags.ts';
import { UserError } from '../../core/user-error.ts';
import { accessDiff, describeChange } from '../../guard/access-diff.ts';
import { paint, print, printJson } from '../output.ts';
import { loadMappings, type InputOptions } from './load.ts';
import { readable, showErrors } from './show-findings.ts';

export interface DiffOptions extends InputOptions {
  readonly exitCode?: boolean;
}

const MARKS = { gains: ['+', 'green'], loses: ['-', 'red'], changes: ['~', 'yellow'] } as const;

/** With one file, compares the cluster with it. */
export async function diff(invocation: Invocation, options: DiffOptions, args: readonly string[]): Promise<number> {
  const files = [...args, ...(options.file ?? [])];
  if (files.length < 1 || files.length > 2)
    throw new UserError('pass OLD and NEW, or NEW alone to compare the cluster with it');
  const live = files.length === 1;
  const before = readable(await loadMappings(invocation, { ...options, file: live ? undefined : files.slice(0, 1) }));
  const after = readable(await loadMappings(invocation, { ...options, file: files.slice(-1) }, before));

  // A file replaces its own backend, and leaves the cluster's others alone.
  const replaced = before.backends.map(
    (backend) => after.backends.find(({ name }) => name === backend.name) ?? backend,
  );
  const added = after.backends.filter((backend) => !replaced.includes(backend));
  const changes = accessDiff(before.backends, live ? [...replaced, ...added] : after.backends);

  if (options.output === 'json') printJson({ changes });
  else if (changes.length === 0) print('nobody gains, loses or changes access');
  for (const change of options.output === 'json' ? [] : changes) {
    const [mark, colour] = MARKS[change.change];
    process.stdout.write(`${paint(colour, `${mark} ${describeChange(change)}`, process.stdout)}\n`);
  }
  // What OLD could not read looks like a gain, but a repair must not fail for it.
  showErrors(before);
  return showErrors(after) || (options.exitCode && changes.length > 0) ? 1 : 0;
}
