import { isDeepStrictEqual } from 'node:util';
import { readConfigFile, unreadableConfig, type ConfigFile } from '../../config/config-file.ts';
import type { Invocation } from '../../config/flags.ts';
import type { SettingName, Settings } from '../../config/schema.ts';
import { resolveSettings } from '../../config/settings.ts';
import { EMPTY_DOCUMENT, type MappingDocument } from '../../mapping/document.ts';
import { isError } from '../../mapping/findings.ts';
import type { Logger } from '../../platform/log.ts';
import { followFile, type FileContent } from '../../sources/file.ts';
import { logFindings } from '../../sources/log-findings.ts';
import type { MappingStore } from '../../sources/store.ts';

export interface LiveConfig {
  /** Errors in the settings as the file stands. */
  errors: number;
  /** Hands the file's mappings to the store again, for when MountedFile joins the order. */
  apply(): void;
}

interface Context {
  readonly invocation: Invocation;
  readonly settings: Settings;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

const SYNC_WITHOUT_FILE_MS = 1000;

/** Follows the config file, of which the mappings take effect at once and the settings at the next start. */
export function followConfig(store: MappingStore, { invocation, settings, log, signal }: Context): LiveConfig {
  let current: { version: string; document: MappingDocument } | undefined;
  const live: LiveConfig = {
    errors: 0,
    apply: () => void store.apply('MountedFile', current?.version ?? 'none', () => current?.document ?? EMPTY_DOCUMENT),
  };

  function load(content: FileContent): void {
    const file = configIn(content, current === undefined);
    const reloaded = resolveSettings(file, invocation.overrides);
    current = {
      version: content.version,
      document: { ...file.mappings, findings: [...reloaded.findings, ...file.mappings.findings] },
    };
    live.errors = reloaded.findings.filter(isError).length;
    live.apply();

    if (!store.backend('MountedFile')) {
      logFindings(log, 'MountedFile', reloaded.findings);
      if (Object.values(file.mappings.sections).some((section) => section !== 'unreadable' && section.length > 0)) {
        log.warn({}, "the config file's mappings are not used, because backendMode lacks MountedFile");
      }
    }
    const names = Object.keys(settings) as SettingName[];
    const changed = names.filter((name) => !isDeepStrictEqual(settings[name], reloaded.settings[name]));
    if (changed.length > 0 && live.errors === 0)
      log.warn({ settings: changed }, 'these settings change at the next start');
  }

  const synced = (): void => store.synced('MountedFile');
  if (invocation.configPath === undefined) setInterval(synced, SYNC_WITHOUT_FILE_MS).unref();
  else followFile(invocation.configPath, { load, synced }, signal);
  live.apply();
  return live;
}

// A config file that vanishes or empties under a running server is being replaced, so it keeps its last good values.
function configIn(content: FileContent, atStart: boolean): ConfigFile {
  if (content.state === 'read') return readConfigFile(content.text, { mayBeEmpty: atStart });
  return unreadableConfig([{ severity: 'error', code: 'source_unreadable', message: content.problem }]);
}
