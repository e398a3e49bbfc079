import { isSeq, parseDocument, stringify, type ParsedNode, type YAMLSeq } from 'yaml';
import { isEmptyValue } from './document.ts';

// Quotes wherever YAML 1.1 needs them, because the Go tool would read `on` or `0123` as something else.
const STYLE = { lineWidth: 0, version: '1.1' } as const;

// These edit a block list as text, so every other byte stays. Callers must check the result by compiling it.

export function appendItem(text: string, item: unknown): string {
  const block = stringify([item], STYLE);
  if (isEmptyValue(text)) return block;
  const list = parseList(text);
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const insert = (at: number, lines: string): string =>
    `${text.slice(0, at).replace(/[^\n]$/, `$&${newline}`)}${lines.replaceAll('\n', newline)}${text.slice(at)}`;

  if (!list) return insert(text.length, block);
  if (list.flow && list.items.length === 0)
    return appendItem(text.slice(0, list.range[0]) + text.slice(list.range[1]), item);
  if (list.flow) {
    const end = list.items.at(-1)?.range[1];
    return `${text.slice(0, end)}, ${JSON.stringify(item)}${text.slice(end)}`;
  }
  const indent = ' '.repeat(text.slice(lineStart(text, list.range[0]), list.range[0]).replace('\ufeff', '').length);
  const marker = text.slice(list.range[1]).search(/^(---|\.\.\.)(\s|$)/m);
  return insert(marker < 0 ? text.length : list.range[1] + marker, block.replace(/^(?=.)/gm, indent));
}

/** Comments on the item's own lines go with it; all others stay. */
export function removeItem(text: string, index: number): string {
  const list = parseList(text);
  const item = list?.items[index];
  if (!list || !item) return text;

  if (list.flow) {
    const comma = /^(\s|#.*)*,/.exec(text.slice(item.range[1]))?.[0];
    if (comma) return text.slice(0, item.range[0]) + comma.slice(0, -1) + text.slice(item.range[1] + comma.length);
    return text.slice(0, item.range[0]).replace(/,\s*$/, '') + text.slice(item.range[1]);
  }
  const token = list.srcToken?.type === 'block-seq' ? list.srcToken.items[index] : undefined;
  const start = lineStart(text, token?.start.find(({ type }) => type === 'seq-item-ind')?.offset ?? item.range[0]);
  const own = text.slice(start, item.range[1]).replace(/(\s*\n\s*#.*)*\s*$/, '');
  const end = text.indexOf('\n', start + own.length);
  return text.slice(0, start) + (end < 0 ? '' : text.slice(end + 1));
}

function parseList(text: string): YAMLSeq.Parsed<ParsedNode> | undefined {
  const document = parseDocument(text, {
    schema: 'failsafe',
    uniqueKeys: false,
    keepSourceTokens: true,
    logLevel: 'silent',
  });
  return isSeq(document.contents) ? document.contents : undefined;
}

const lineStart = (text: string, offset: number): number => text.slice(0, offset).lastIndexOf('\n') + 1;
