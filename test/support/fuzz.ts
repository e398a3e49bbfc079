import { randomInt } from 'node:crypto';

const { FUZZ_RUNS, FUZZ_SEED } = process.env;
const seed = Number(FUZZ_SEED ?? (FUZZ_RUNS ? randomInt(2 ** 31) : 1));
if (FUZZ_RUNS) process.stdout.write(`To repeat: FUZZ_SEED=${seed} npm run fuzz\n`);

/** fast-check's options: quick and always the same, unless FUZZ_RUNS asks for a long run from a new seed. */
export const fuzzRuns = { seed, numRuns: Number(FUZZ_RUNS ?? 500) };

/** Replaces `cut` characters with `insert` at each edit's position, which wraps around. */
export function applyEdits(text, edits) {
  return edits.reduce((result, { at, cut, insert }) => {
    const start = at % (result.length + 1);
    return result.slice(0, start) + insert + result.slice(start + cut);
  }, text);
}
