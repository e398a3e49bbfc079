import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// Each run tests a bundle of its own, so that a rebuild cannot change the files under a running server.
export default function buildOnce() {
  const folder = mkdtempSync(join(tmpdir(), 'kube-iam-bundle-'));
  chmodSync(folder, 0o755);
  execFileSync(process.execPath, [join(import.meta.dirname, '../../scripts/build.js'), folder], { stdio: 'inherit' });
  process.env.TESTED_CLI = join(folder, 'cli.js');
  return () => rmSync(folder, { recursive: true });
}
