export const base64 = (text) => Buffer.from(text).toString('base64');

/** The text of a self-contained kubeconfig. `user` is `{ token }`, or comes from a function below. */
export function kubeconfigText({ url, ca, user }) {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: { server: url, 'certificate-authority-data': base64(ca) } }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  });
}

export function certificateUser({ cert, key }) {
  return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
}

export function execUser({ command, args, env = {}, apiVersion = 'client.authentication.k8s.io/v1beta1' }) {
  const variables = Object.entries(env).map(([name, value]) => ({ name, value }));
  return { exec: { apiVersion, command, args, env: variables, interactiveMode: 'Never' } };
}
