import type { Settings } from '../../config/schema.ts';
import { bufferedStderr, createLogger, type Logger } from '../../platform/log.ts';

export function wireLogger({ logFormat, logVerbosity }: Settings): { log: Logger; flush: () => Promise<void> } {
  const level = logVerbosity === 'panic' ? 'fatal' : logVerbosity === 'warning' ? 'warn' : logVerbosity;
  const { destination, flush } = bufferedStderr();
  return { log: createLogger({ format: logFormat, level }, destination), flush };
}
