import { readConfigFile, type ConfigFile } from '../config/config-file.ts';
import type { BackendName } from '../core/backends.ts';
import { nearMiss } from '../core/near-miss.ts';
import { quote } from '../core/text.ts';
import { AWS_AUTH, IDENTITY_MAPPING } from '../core/resources.ts';
import { readConfigMapData, type MappingDocument } from '../mapping/document.ts';
import { MAPPING_KEYS, Report, type Finding, type MappingKey } from '../mapping/findings.ts';
import { readDynamicFile, readIdentityMappings } from '../mapping/read-sources.ts';
import { readYaml, readYamlDocuments } from '../mapping/read-yaml.ts';
import { child, childText, describeKind, type Pair, type Tree } from '../mapping/tree.ts';

/** One backend's source, found in a file or the cluster. */
export interface Source {
  readonly backend: BackendName;
  readonly document: MappingDocument;
  readonly file: string;
  readonly text?: string;
  /** A ConfigMap's data keys, whose findings count lines from the start of the value. */
  readonly keys?: ReadonlyMap<string, Pair>;
}

export interface Input {
  readonly sources: readonly Source[];
  readonly config?: ConfigFile;
  /** Faults of the file itself, in its own lines. */
  readonly findings: readonly Finding[];
}

/** Picks the mappings out of a file: manifests among any others, a server config, or a dynamic file. */
export function readInput(file: string, text: string): Input {
  const report = new Report();
  const documents = (readYamlDocuments(text, report) ?? []).filter(({ kind }) => kind !== 'null');
  const objects = documents.flatMap(unwrapList);
  const ofKind = (kind: string): Tree[] => objects.filter((object) => childText(object, 'kind') === kind);
  const sources: Source[] = [];

  for (const object of objects) reportMisspeltKind(object, report);
  const configMap = pickAwsAuth(ofKind('ConfigMap'), report);
  if (configMap) sources.push({ backend: 'EKSConfigMap', file, text, ...readManifestData(configMap, report) });
  const mappings = ofKind(IDENTITY_MAPPING.kind).map((object) => ({
    name: nameOf(object) ?? '',
    spec: child(object, 'spec') ?? object,
  }));
  if (mappings.length > 0) sources.push({ backend: 'CRD', file, text, document: readIdentityMappings(mappings) });

  const [root] = documents;
  if (root?.kind !== 'map' || child(root, 'kind')) return { sources, findings: report.findings };
  const has = (names: readonly string[]): boolean =>
    root.pairs.some(({ name }) => nearMiss(name.split('.')[0] ?? '', names));
  // Read again as the server does, which takes the first document only.
  if (has(['server', 'clusterID'])) {
    const config = readConfigFile(text);
    return {
      sources: [...sources, { backend: 'MountedFile', file, text, document: config.mappings }],
      config,
      findings: report.findings,
    };
  }
  if (has([...MAPPING_KEYS, 'Version']) || root.pairs.length === 0) {
    const own = new Report();
    sources.push({ backend: 'DynamicFile', file, text, document: readDynamicFile(readYaml(text, own), own) });
  }
  return { sources, findings: report.findings };
}

const nameOf = (object: Tree): string | undefined => childText(child(object, 'metadata'), 'name');

function unwrapList(document: Tree): readonly Tree[] {
  const items = childText(document, 'kind')?.endsWith('List') ? child(document, 'items') : undefined;
  return items?.kind === 'list' ? items.items : [document];
}

function reportMisspeltKind(object: Tree, report: Report): void {
  const kind = childText(object, 'kind') ?? '';
  const kinds = [IDENTITY_MAPPING.kind, ...(nameOf(object) === AWS_AUTH.name ? ['ConfigMap'] : [])];
  const meant = nearMiss(kind.normalize('NFKC'), kinds);
  if (meant && meant !== kind)
    report.error(child(object, 'kind'), 'invalid_value', `there is no kind ${quote(kind)}`, `did you mean ${meant}?`);
}

function pickAwsAuth(configMaps: readonly Tree[], report: Report): Tree | undefined {
  const isAwsAuth = (object: Tree): boolean =>
    nameOf(object) === AWS_AUTH.name &&
    (childText(child(object, 'metadata'), 'namespace') ?? AWS_AUTH.namespace) === AWS_AUTH.namespace;
  const [last, earlier] = configMaps.filter(isAwsAuth).toReversed();
  if (earlier)
    report.error(last, 'duplicate_field', 'the file holds aws-auth more than once', 'keep one; they are not merged');
  if (last) return last;

  const lookalike = configMaps.find(
    (object) => nameOf(object) === AWS_AUTH.name || MAPPING_KEYS.some((key) => child(child(object, 'data'), key)),
  );
  const fix = `name it ${AWS_AUTH.name}, in the namespace ${AWS_AUTH.namespace}`;
  if (lookalike)
    report.error(
      child(lookalike, 'metadata') ?? lookalike,
      'wrong_config_map',
      'the server does not read this ConfigMap',
      fix,
    );
  return lookalike;
}

function readManifestData(configMap: Tree, report: Report): Pick<Source, 'document' | 'keys'> {
  const data = child(configMap, 'data');
  const keys = new Map<string, Pair>();
  const texts = new Map<string, string>();
  const unreadable: MappingKey[] = [];

  for (const pair of configMap.kind === 'map'
    ? configMap.pairs.filter(({ name }) => nearMiss(name, MAPPING_KEYS))
    : []) {
    report.error(pair, 'unknown_key', `${quote(pair.name)} stands outside data`, 'indent it under data');
  }
  if (data && data.kind !== 'map' && data.kind !== 'null') {
    report.error(data, 'wrong_type', `data must be a map, but is ${describeKind(data)}`);
    unreadable.push(...MAPPING_KEYS);
  }
  for (const pair of data?.kind === 'map' ? data.pairs : []) {
    const { name, value } = pair;
    if (keys.has(name))
      report.error(
        pair,
        'duplicate_field',
        `${quote(name)} appears more than once, and only the last counts`,
        'join the lists',
      );
    keys.set(name, pair);
    if (value.kind === 'text' || value.kind === 'null') {
      texts.set(name, value.kind === 'text' ? value.text : '');
    } else {
      report.error(
        pair,
        'missing_block_marker',
        `${quote(name)} must hold text, but holds ${describeKind(value)}`,
        `write "${name}: |"`,
      );
      unreadable.push(...MAPPING_KEYS.filter((key) => key === name));
    }
  }
  const { sections, findings } = readConfigMapData(Object.fromEntries(texts));
  for (const key of unreadable) sections[key] = 'unreadable';
  return { keys, document: { sections, findings } };
}
