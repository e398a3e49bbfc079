import { Lexer } from 'yaml';

type Step = () => Generator<string, unknown>;

interface LexerInternals {
  indentNext: number;
  parseFlowCollection: Step;
  parseQuotedScalar: Step;
}

/**
 * Ignores indentation inside brackets and quotes, as the Go tool's parser does. The library has no option for that,
 * so this reaches into its private state; the tests of YAML forms fail if an upgrade moves it.
 */
export function lenientLexer(): Lexer {
  const lexer = new Lexer();
  const internals = lexer as unknown as LexerInternals;
  for (const name of ['parseFlowCollection', 'parseQuotedScalar'] as const) {
    const step = internals[name].bind(lexer);
    internals[name] = function* () {
      const { indentNext } = internals;
      internals.indentNext = 0;
      const next = yield* step();
      internals.indentNext = indentNext;
      return next;
    };
  }
  return lexer;
}
