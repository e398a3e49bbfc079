import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Invocation } from '../config/flags.ts';
import { loadSettings, needsClusterID } from '../config/load.ts';
import type { Settings } from '../config/schema.ts';
import { ensureCertificates, issuedClient, readTlsMaterial } from '../server/tls/material.ts';
import { clientPaths, servingPaths, tlsProblems } from '../server/tls/plan.ts';
import { writeWebhookKubeconfig } from '../server/tls/webhook-kubeconfig.ts';
import { print } from './output.ts';

export async function init(invocation: Invocation): Promise<void> {
  // This is the command that pre-generates, whatever the server is told.
  const generating = (settings: Settings): Settings => ({ ...settings, kubeconfigPregenerated: false });
  const { settings: configured, gates } = loadSettings(invocation, (settings) => [
    ...needsClusterID(settings),
    ...tlsProblems(generating(settings)),
  ]);

  const inPlace = (setting: 'stateDir' | 'generateKubeconfig'): boolean =>
    gates.has('ConfiguredInitDirectories') || setting in invocation.overrides;
  const settings = generating({
    ...configured,
    stateDir: inPlace('stateDir') ? configured.stateDir : '.',
    generateKubeconfig: inPlace('generateKubeconfig')
      ? configured.generateKubeconfig
      : 'aws-iam-authenticator.kubeconfig',
  });

  const pairs = [
    ...(settings.tlsCertFile ? [] : [servingPaths(settings)]),
    ...(settings.requireClientCert ? [clientPaths(settings)] : []),
  ];
  const stateFiles = pairs.flatMap(({ certPath, keyPath }) => [certPath, keyPath]);
  const kept = stateFiles.filter((path) => existsSync(path));
  await ensureCertificates(settings);
  writeWebhookKubeconfig(settings, readTlsMaterial(settings).authority, issuedClient(settings));

  const report = (path: string, destination: string): void =>
    print(
      `${kept.includes(path) ? 'kept' : 'wrote'} ${path}${path === destination ? '' : `; copy it to ${destination} on the control plane`}`,
    );
  for (const path of stateFiles) report(path, join(configured.stateDir, basename(path)));
  report(settings.generateKubeconfig, configured.generateKubeconfig);
  print(`start kube-apiserver with --authentication-token-webhook-config-file=${configured.generateKubeconfig}`);
}
