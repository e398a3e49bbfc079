import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';

export const checkout = join(import.meta.dirname, '../../..');
export const shipped = (path) => readFileSync(join(checkout, path), 'utf8');
export const documentsIn = (text) => parseAllDocuments(text).map((document) => document.toJS());

/** The one code block of the install page that holds that text. */
export function installBlock(text) {
  const blocks = [...shipped('docs/install.md').matchAll(/^```\w+\n([^]*?)^```/gm)].map((match) => match[1]);
  const found = blocks.filter((block) => block.includes(text));
  if (found.length !== 1) throw new Error(`docs/install.md has ${found.length} blocks with "${text}"`);
  return found[0];
}
