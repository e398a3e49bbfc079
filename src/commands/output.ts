import { printable } from '../core/text.ts';

const safe = (text: string): string => `${text.split('\n').map(printable).join('\n')}\n`;

/** Whatever a file or a server put into `text`, it cannot drive the terminal. */
export function print(text: string): void {
  process.stdout.write(safe(text));
}

export function printError(text: string): void {
  process.stderr.write(safe(text));
}
