import type { Settings } from '../../config/schema.ts';
import { bufferedStderr, createLogger, type Logger } from '../../platform/log.ts';

export function wireLogger({ logFormat, logVerbosity }: Settings): Logger {
  const level = logVerbosity === 'panic' ? 'fatal' : logVerbosity === 'warning' ? 'warn' : logVerbosity;
  return createLogger({ format: logFormat, level }, bufferedStderr());
}
