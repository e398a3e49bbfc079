import { createInterface } from 'node:readline';
import { printable } from '../core/text.ts';

let lines: AsyncIterator<string, undefined> | undefined;

/** Asks on standard error, since standard output is the result. Undefined if standard input has ended. */
export async function ask(question: string): Promise<string | undefined> {
  process.stderr.write(`${printable(question)} `);
  lines ??= createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();
  process.stdin.resume();
  const { value } = await lines.next();
  process.stdin.pause();
  if (!process.stdin.isTTY) process.stderr.write('\n');
  return value?.trim();
}
