import type { Settings } from '../../config/schema.ts';
import { scrubber } from '../../core/scrub.ts';
import { bufferedStderr, createLogger, type Logger } from '../../platform/log.ts';

export function wireLogger({ logFormat, logVerbosity, scrubbedAccounts }: Settings): {
  log: Logger;
  flush: () => Promise<void>;
} {
  const level = logVerbosity === 'panic' ? 'fatal' : logVerbosity === 'warning' ? 'warn' : logVerbosity;
  const { destination, flush } = bufferedStderr();
  const scrub = scrubber(scrubbedAccounts);
  return {
    log: createLogger({ format: logFormat, level }, { write: (line) => destination.write(scrub(line)) }),
    flush,
  };
}
