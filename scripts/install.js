// Installs the locked dependencies if they are missing or outdated, so that each npm script works on a fresh clone.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const readManifest = (folder) => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

const installed = Object.entries(readManifest(root).devDependencies).every(([name, version]) => {
  const folder = join(root, 'node_modules', name);
  return existsSync(folder) && readManifest(folder).version === version;
});

if (!installed) {
  // A surrounding `npm install --global` or `npm pack --dry-run` passes its mode down through the environment.
  const here = ['--global=false', '--location=project', '--dry-run=false', `--prefix=${root}`];
  execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts', ...here], { cwd: root, stdio: ['ignore', 2, 2] });
}
