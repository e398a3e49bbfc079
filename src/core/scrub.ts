export const SCRUBBED = '[scrubbed]';

export type Scrub = (text: string) => string;

/** Takes these accounts' ids, and their ARNs whole, out of any text. Keeps JSON valid. */
export function scrubber(accounts: readonly string[]): Scrub {
  if (accounts.length === 0) return (text) => text;
  const ids = `(?:${accounts.join('|')})`;
  const pattern = new RegExp(`arn:[\\w-]*:\\w*:[\\w-]*:${ids}[^\\s"\\\\;)]*|${ids}`, 'gi');
  return (text) => text.replace(pattern, SCRUBBED);
}
