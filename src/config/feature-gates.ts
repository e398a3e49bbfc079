import { didYouMean } from '../core/near-miss.ts';
import { quote } from '../core/text.ts';
import { parseBoolean } from './flags.ts';

// Only the first changes anything: what the Go tool gates with the others is always on.
const GATES = ['ConfiguredInitDirectories', 'SSORoleMatch', 'IAMIdentityMappingCRD', 'AllAlpha', 'AllBeta'];

export function readFeatureGates(text = ''): { enabled: Set<string>; problems: string[] } {
  const enabled = new Set<string>();
  const problems: string[] = [];
  for (const gate of text.split(',').filter((part) => part.trim() !== '')) {
    const [name = '', written = ''] = gate.split('=').map((part) => part.trim());
    const on = parseBoolean(written);
    if (!GATES.includes(name))
      problems.push(`--feature-gates: ${quote(name)} is not known (${didYouMean(name, GATES)})`);
    else if (on === undefined) problems.push(`--feature-gates: write ${name}=true or ${name}=false`);
    else if (on) enabled.add(name);
    else enabled.delete(name);
  }
  return { enabled, problems };
}
