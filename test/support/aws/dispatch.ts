import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { authenticate, claimOf } from './authenticate.ts';
import { idsOf } from './ec2.ts';
import { endpointOf } from './partitions.ts';
import { AwsError, sendError, sendResult } from './replies.ts';

const VERSIONS = { sts: '2011-06-15', ec2: '2016-11-15' };

/** The request handler: find the service, check the signature, apply any fault, run the action. */
export function createDispatcher({ iam, services, faults, traffic, latency, clock }) {
  // A client that is pointed straight at the stand-in names its service only in its signature.
  function directEndpoint(request) {
    const [, , region, service = 'sts'] = claimOf(request)?.credential?.split('/') ?? [];
    return service in services ? { service, region, partition: iam.partition } : undefined;
  }

  return async (incoming, response) => {
    const { method, headers } = incoming;
    const body = method === 'POST' ? await text(incoming).catch(() => '') : '';
    const [path, search] = incoming.url.split('?');
    const request = { method, path, headers, body, query: [...new URLSearchParams(search)] };
    const host = headers.host.replace(/:\d+$/, '');
    const endpoint = host === 'localhost' ? directEndpoint(request) : endpointOf(host);
    if (!endpoint || path !== '/') return void response.writeHead(404).end();

    const params = Object.fromEntries(body ? new URLSearchParams(body) : request.query);
    const call = { ...endpoint, action: params.Action, at: clock.now(), host, method, headers, params };
    if (call.service === 'ec2') Object.assign(call, idsOf(params));
    traffic.onCall(call, response);

    let refusal;
    try {
      if (call.action !== 'AssumeRoleWithWebIdentity') call.caller = authenticate(request, endpoint, iam, call.at);
    } catch (error) {
      refusal = error;
    }
    if (latency[call.service] > 0) await sleep(latency[call.service]);

    try {
      if (faults.apply(response, call)) return;
      if (refusal) throw refusal;
      const actions = services[call.service];
      if (!Object.hasOwn(actions, call.action) || params.Version !== VERSIONS[call.service]) {
        throw new AwsError(
          400,
          'InvalidAction',
          `Could not find operation ${call.action} for version ${params.Version}`,
        );
      }
      sendResult(response, call, actions[call.action](call));
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      call.error = error.code;
      sendError(response, call, error);
    }
  };
}
