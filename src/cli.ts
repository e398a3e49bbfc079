#!/usr/bin/env node
import { Command } from 'commander';
import { addFlags, goOption, invocationOf, splitShortFlags } from './commands/arguments.ts';
import { printError } from './commands/output.ts';
import { ENDPOINT_FLAGS, GLOBAL_FLAGS, SERVER_FLAGS } from './config/flags.ts';
import { UserError } from './core/user-error.ts';

// Notices about the bundled libraries would break the log's format, and no user can act on them.
process.noDeprecation = true;
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const program = new Command('kube-iam-authenticator')
  .description('Turns an AWS IAM identity into a Kubernetes user.')
  .configureHelp({ showGlobalOptions: true })
  .option('-c, --config <file>', 'config file')
  .addOption(goOption('--feature-gates <list>', "the Go tool's gates, as Name=true"));
addFlags(program, GLOBAL_FLAGS);

addFlags(program.command('server'), SERVER_FLAGS)
  .description("answer kube-apiserver's TokenReviews")
  .action(async (_options, command: Command) => {
    const { serve } = await import('./commands/server.ts');
    await serve(invocationOf(command, [...GLOBAL_FLAGS, ...SERVER_FLAGS]));
  });

addFlags(program.command('init'), ENDPOINT_FLAGS)
  .description('write the certificate, key and webhook kubeconfig ahead of time')
  .action(async (_options, command: Command) => {
    const { init } = await import('./commands/init.ts');
    await init(invocationOf(command, [...GLOBAL_FLAGS, ...ENDPOINT_FLAGS]));
  });

try {
  await program.parseAsync(splitShortFlags(process.argv.slice(2)), { from: 'user' });
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  printError(`error: ${error.message}`);
  process.exit(1);
}
