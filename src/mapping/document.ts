import { isAccountID } from '../core/arn.ts';
import { nearMiss } from '../core/near-miss.ts';
import { quote } from '../core/text.ts';
import { MAPPING_KEYS, Report, type Finding, type MappingKey } from './findings.ts';
import { readYaml } from './read-yaml.ts';
import { describeKind, type Tree } from './tree.ts';

/** An entry as written. `object` names the IAMIdentityMapping whose spec it is. */
export type Item = Tree & { readonly object?: string };

/** One version of one backend's source, split by key. An absent key has no entries. */
export interface MappingDocument {
  readonly sections: Partial<Record<MappingKey, readonly Item[] | 'unreadable'>>;
  readonly findings: readonly Finding[];
}

const SUBJECT_FIELDS: Partial<Record<MappingKey, string[]>> = { mapRoles: ['rolearn', 'sso'], mapUsers: ['userarn'] };

export const EMPTY_DOCUMENT: MappingDocument = { sections: {}, findings: [] };

export function hasEntries({ sections }: MappingDocument): boolean {
  return Object.values(sections).some((section) => section !== 'unreadable' && section.length > 0);
}

export function unreadableDocument(findings: readonly Finding[]): MappingDocument {
  return { sections: Object.fromEntries(MAPPING_KEYS.map((key) => [key, 'unreadable'])), findings };
}

/** A ConfigMap's data, where each key holds a YAML list as text. Lines count from the start of that text. */
export function readConfigMapData(data: Readonly<Record<string, string>>): MappingDocument {
  const sections: MappingDocument['sections'] = {};
  const findings: Finding[] = [];
  for (const [name, text] of Object.entries(data)) {
    const report = new Report();
    const key = nearMiss(name, MAPPING_KEYS);
    if (key === name) {
      sections[key] = isEmptyValue(text) ? [] : itemsOf(key, readYaml(text, report), report);
    } else if (key) {
      report.error(undefined, 'unknown_key', `the key ${quote(name)} is not read`, `did you mean ${key}?`);
      // A slip in the key's name is a broken edit, not a wish to revoke everyone under it.
      sections[key] ??= 'unreadable';
    } else {
      report.warn(undefined, 'unknown_key', `the key ${quote(name)} is not read`);
    }
    findings.push(...report.about({ key: name }));
  }
  return { sections, findings };
}

/** A map that holds the lists themselves, such as the config file's `server`. Other keys are the caller's to judge. */
export function readMappingLists(parent: Tree | undefined, isConfigFile: boolean): MappingDocument {
  const sections: MappingDocument['sections'] = {};
  const findings: Finding[] = [];
  for (const pair of parent?.kind === 'map' ? parent.pairs : []) {
    const key = nearMiss(pair.name, MAPPING_KEYS);
    if (!key) continue;
    const report = new Report();
    if (key.toLowerCase() !== pair.name.toLowerCase()) {
      report.error(pair, 'unknown_key', `the key ${quote(pair.name)} is not read`, `did you mean ${key}?`);
      sections[key] ??= 'unreadable';
    } else if (parent?.kind === 'map' && parent.pairs.some((other) => other !== pair && sameName(other.name, key))) {
      report.error(pair, 'duplicate_field', `${key} appears more than once`, 'join the lists');
      sections[key] = 'unreadable';
    } else {
      sections[key] = (isConfigFile ? loneItems(key, pair.value) : undefined) ?? itemsOf(key, pair.value, report);
    }
    findings.push(...report.about({ key }));
  }
  return { sections, findings };
}

/** In its config file, the Go tool takes one entry, or comma-separated account ids, in place of a list. */
function loneItems(key: MappingKey, tree: Tree): Tree[] | undefined {
  if (key === 'mapAccounts' && tree.kind === 'text') {
    const ids = tree.text.split(',');
    return ids.every(isAccountID) ? ids.map((text) => ({ ...tree, text })) : undefined;
  }
  if (tree.kind !== 'map') return undefined;
  const names = tree.pairs.map(({ name }) => name.toLowerCase());
  if (names.length === 0) return [];
  // A repeated field means several entries that have lost their dashes.
  const isOneEntry = names.some((name) => SUBJECT_FIELDS[key]?.includes(name)) && new Set(names).size === names.length;
  return isOneEntry ? [tree] : undefined;
}

const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

export const isEmptyValue = (text: string): boolean => ['', '""', "''", '``'].includes(text.trim());

function itemsOf(key: MappingKey, tree: Tree | undefined, report: Report): readonly Tree[] | 'unreadable' {
  if (!tree) return 'unreadable';
  if (tree.kind === 'list') return tree.items;
  if (tree.kind === 'null' || (tree.kind === 'text' && isEmptyValue(tree.text))) return [];
  const fix = tree.kind === 'text' && tree.literal ? 'remove the |' : 'start each entry with "- "';
  report.error(tree, 'wrong_type', `${key} must be a list, but is ${describeKind(tree)}`, fix);
  return 'unreadable';
}
