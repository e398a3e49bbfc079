import type { Finding, Position } from '../mapping/findings.ts';
import type { Source } from './read-input.ts';

export interface Place extends Partial<Position> {
  readonly file: string;
  /** The offending line. */
  readonly source?: string;
  /** Where in `source` the fault is. It differs from `column` inside a quoted value. */
  readonly sourceColumn?: number;
}

/** Turns a place in a source into a place in its file. */
export function locator({
  file,
  text,
  keys,
}: Pick<Source, 'file' | 'text' | 'keys'>): (at: Pick<Finding, 'key' | 'line' | 'column'>) => Place {
  const split = new Map<string, string[]>();
  function lineOf(whole: string | undefined, line: number | undefined): string | undefined {
    if (whole === undefined || !line) return undefined;
    if (!split.has(whole)) split.set(whole, whole.replace(/^\ufeff/, '').split(/\r\n?|\n/));
    return split.get(whole)?.[line - 1];
  }
  const inFile = (line: number | undefined, column: number | undefined): Place =>
    line ? { file, line, column, source: lineOf(text, line), sourceColumn: column } : { file };

  return ({ key = '', line, column = 1 }) => {
    const pair = keys?.get(key);
    if (!pair) return keys ? { file } : inFile(line, column);
    const { value } = pair;
    if (!line || value.kind !== 'text') return inFile(pair.line, pair.column);

    const inner = lineOf(value.text, line) ?? '';
    // From the cluster there is no file, so lines count within the key, as in the server's log.
    if (text === undefined) return { file: `${file} ${key}`, line, column, source: inner, sourceColumn: column };
    if (!value.literal) return { file, line: value.line, column: value.column, source: inner, sourceColumn: column };
    const indent = Math.max(0, (lineOf(text, value.line + line)?.length ?? 0) - inner.length);
    return inFile(value.line + line, column + indent);
  };
}
