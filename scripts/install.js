// Installs the locked dependencies if they are missing or outdated, so that each npm script works on a fresh clone.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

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

repairGlobalGitInstall();

// For `npm install --global <git URL>`, npm runs a second install in a temporary clone. That one inherits --global and
// replaces the package's folder with a link to the clone, which is then deleted. Put the folder back before npm unpacks
// into it. This script runs in both installs, and the inner one, which _PACOTE_NO_PREPARE_ marks, still needs its link.
function repairGlobalGitInstall() {
  const prefix = process.env.npm_config_global_prefix;
  if (!prefix || process.env._PACOTE_NO_PREPARE_ || !basename(root).startsWith('git-clone')) return;

  const folder = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', readManifest(root).name);
  if (existsSync(folder) && lstatSync(folder).isSymbolicLink() && realpathSync(folder) === realpathSync(root)) {
    unlinkSync(folder);
    mkdirSync(folder);
  }
}
