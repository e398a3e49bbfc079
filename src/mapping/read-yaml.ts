import { Composer, Lexer, LineCounter, Parser, type CST, type YAMLError } from 'yaml';
import type { Position, Report } from './findings.ts';
import type { Tree } from './tree.ts';
import { toTree, YamlFault } from './yaml-to-tree.ts';

const MAX_LENGTH = 4 * 1024 * 1024;
const MAX_TOKENS = 600_000;
const MAX_DEPTH = 64;

/** Reads every document of `text`. If any cannot be read, reports why and returns undefined. */
export function readYamlDocuments(text: string, report: Report): Tree[] | undefined {
  const lines = new LineCounter();
  const locate = (offset: number): Position => {
    const { line, col } = lines.linePos(offset);
    return { line: Math.max(line, 1), column: Math.max(col, 1) };
  };
  try {
    if (text.length > MAX_LENGTH) throw new YamlFault('input_too_large', 'the text is larger than 4 MiB', 0);
    if (text.includes('\0'))
      throw new YamlFault('yaml_syntax', 'the text is not UTF-8', 0, 'save it as UTF-8, not UTF-16');
    // Repeated keys are judged later, where the Go tool's "last wins" can be kept.
    const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false });
    return Array.from(composer.compose(boundedTokens(text, lines), true, text.length), (document) => {
      const error = document.errors.find((candidate) => !isHarmless(candidate));
      if (error) throw new YamlFault('yaml_syntax', error.message, error.pos[0], hint(text, error.pos[0]));
      return toTree(document.contents, locate);
    });
  } catch (error) {
    if (!(error instanceof YamlFault)) throw error;
    return report.error(locate(error.offset), error.code, error.message, error.fix);
  }
}

/** Reads a text that should hold one document. Like the Go tool, it uses the first. */
export function readYaml(text: string, report: Report): Tree | undefined {
  const [first, ...rest] = readYamlDocuments(text, report) ?? [];
  const ignored = rest.find((document) => document.kind !== 'null');
  if (ignored && first?.kind === 'null') {
    return report.error(ignored, 'extra_document', 'the first YAML document is empty', 'remove the extra --- line');
  }
  if (ignored) report.warn(ignored, 'extra_document', 'everything after --- is ignored', 'remove the --- line');
  return first;
}

/** Stops as soon as a limit is passed, before the parser has built anything large. */
function* boundedTokens(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_DEPTH) {
      throw new YamlFault('input_too_large', `the YAML is nested more than ${MAX_DEPTH} levels deep`, parser.offset);
    }
    if (++count > MAX_TOKENS) {
      throw new YamlFault('input_too_large', `the YAML has more than ${MAX_TOKENS} tokens`, parser.offset);
    }
  }
  yield* parser.end();
}

// The Go tool's parser accepts `"text"#comment`, and it has only one reading.
const isHarmless = (error: YAMLError): boolean => error.message.startsWith('Comments must be separated');

function hint(text: string, offset: number): string {
  const end = text.indexOf('\n', offset);
  const line = text.slice(text.lastIndexOf('\n', offset - 1) + 1, end < 0 ? undefined : end);
  if (/^ *\t/.test(line)) return 'indent with spaces, not tabs';
  if (line.includes('\u00a0')) return 'replace the no-break spaces with plain ones';
  if (/^[^"']*\{\{/.test(line)) return 'put quotes around a value that holds {{...}}';
  return 'check the indentation, quotes and brackets on this line and the one before';
}
