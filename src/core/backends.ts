export const BACKENDS = ['MountedFile', 'EKSConfigMap', 'DynamicFile', 'CRD'] as const;
export type BackendName = (typeof BACKENDS)[number];

const ALIASES = new Map<string, BackendName>([
  ...BACKENDS.map((name) => [name.toLowerCase(), name] as const),
  ['file', 'MountedFile'],
  ['configmap', 'EKSConfigMap'],
]);

export function backendNamed(text: string): BackendName | undefined {
  return ALIASES.get(text.toLowerCase());
}

export const isClusterBackend = (name: BackendName): boolean => name === 'EKSConfigMap' || name === 'CRD';
