import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';

/** One instance's metadata service. It speaks version 2 only. */
export function createMetadata({ roleArn, instance, expiresInMs }, iam, clock) {
  const token = randomUUID();
  const roleName = roleArn?.split('/').at(-1);
  const documents = {
    'meta-data/instance-id': () => instance.id,
    'meta-data/placement/region': () => instance.region,
    'meta-data/placement/availability-zone': () => `${instance.region}a`,
    'dynamic/instance-identity/document': () =>
      JSON.stringify({ accountId: instance.account, instanceId: instance.id, region: instance.region }),
    ...(roleArn && {
      'meta-data/iam/security-credentials': () => roleName,
      [`meta-data/iam/security-credentials/${roleName}`]() {
        const session = iam.api.session(roleArn, instance.id, { expiresInMs });
        const iso = (ms) => new Date(ms).toISOString().replace(/\.\d+/, '');
        return JSON.stringify({
          Code: 'Success',
          Type: 'AWS-HMAC',
          LastUpdated: iso(clock.now()),
          AccessKeyId: session.accessKeyId,
          SecretAccessKey: session.secretAccessKey,
          Token: session.sessionToken,
          Expiration: iso(session.expiresAt),
        });
      },
    }),
  };

  return createServer(({ method, url, headers }, response) => {
    const path = url.replace(/^\/+latest\/|\/$/g, '');
    const send = (status, body) => response.writeHead(status, { 'content-type': 'text/plain' }).end(body);
    if (method === 'PUT' && path === 'api/token') {
      return headers['x-aws-ec2-metadata-token-ttl-seconds'] ? send(200, token) : send(400);
    }
    if (headers['x-aws-ec2-metadata-token'] !== token) return send(401);
    return method === 'GET' && Object.hasOwn(documents, path) ? send(200, documents[path]()) : send(404);
  });
}
