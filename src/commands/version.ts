import { version } from '../../package.json';
import { print } from './output.ts';

/** Filled in by the build. */
declare const BUILD_COMMIT: string;

export function printVersion({ short, output }: { short?: boolean; output?: string }): void {
  if (short) print(version);
  else if (output === 'yaml') print(`Commit: "${BUILD_COMMIT}"\nVersion: ${version}`);
  else print(JSON.stringify({ Version: version, Commit: BUILD_COMMIT }));
}
