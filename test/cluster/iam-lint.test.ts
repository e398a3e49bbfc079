import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tool } from '../../scripts/tools.js';
import { attempt } from './support/programs.ts';
import { checkout } from './support/shipped.ts';

const TEMPLATE = 'deploy/iam/lookup-role.yaml';

test('cfn-lint finds nothing in the template', async () => {
  const result = await attempt(tool('cfn-lint'), ['--include-checks=I', `--template=${join(checkout, TEMPLATE)}`]);

  expect(result, result.stderr).toMatchObject({ code: 0, stdout: '' });
});
