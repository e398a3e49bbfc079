import { Option, type Command } from 'commander';
import type { Invocation, SettingFlag } from '../config/flags.ts';

/** An option in Go's manner: a `<list>` is comma-separated or repeated, and a bare `[bool]` is true. */
export function goOption(usage: string, help: string): Option {
  const option = new Option(usage, help);
  if (usage.endsWith('<list>'))
    option.argParser((value, earlier?: string) => (earlier ? `${earlier},${value}` : value));
  return usage.endsWith('[bool]') ? option.preset('true') : option;
}

export function addFlags(command: Command, flags: readonly SettingFlag[]): Command {
  for (const { usage, help, env } of flags) command.addOption(goOption(usage, env ? `${help} [$${env}]` : help));
  return command;
}

/** Go also takes `-i=name`, which commander would read as the value "=name". */
export function splitShortFlags(args: readonly string[]): string[] {
  return args.flatMap((arg) => (/^-[a-zA-Z]=/.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg]));
}

/** A flag beats the environment. */
export function invocationOf(command: Command, flags: readonly SettingFlag[]): Invocation {
  const given = command.optsWithGlobals<Record<string, string | undefined>>();
  const overrides: Invocation['overrides'] = {};
  for (const { setting, usage, env } of flags) {
    const option = new Option(usage);
    const value = given[option.attributeName()];
    if (value !== undefined) overrides[setting] = { value, origin: option.long ?? usage };
    else if (env && process.env[env]) overrides[setting] = { value: process.env[env], origin: env };
  }
  return { configPath: given.config || undefined, featureGates: given.featureGates, overrides };
}
