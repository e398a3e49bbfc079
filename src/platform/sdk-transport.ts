import { buildQueryString, HttpResponse } from '@smithy/core/protocols';
import type { HttpRequest } from '@smithy/types';
import type { Dispatcher } from 'undici';
import { exchange } from './exchange.ts';

export interface SdkTransport {
  handle(request: HttpRequest): Promise<{ response: HttpResponse }>;
  updateHttpClientConfig(): void;
  httpHandlerConfigs(): object;
}

// 200 instances with many disks, interfaces and tags fit several times over.
const MAX_REPLY_BYTES = 32 * 1024 * 1024;

/** Sends the AWS SDK's requests through our own pool, so that all calls to AWS share one set of proxy and CA rules. */
export function sdkTransport(pool: Dispatcher, timeoutMs: number): SdkTransport {
  return {
    async handle({ protocol, hostname, port, path, query = {}, method, headers, body }) {
      const search = buildQueryString(query);
      const request = {
        origin: `${protocol}//${hostname}${port ? `:${port}` : ''}`,
        path: search ? `${path}?${search}` : path,
        method,
        headers,
        body: body as string | Uint8Array | undefined,
      };
      const reply = await exchange(pool, request, { timeoutMs, maxBytes: MAX_REPLY_BYTES });
      const replyHeaders = Object.fromEntries(
        Object.entries(reply.headers).map(([name, text]) => [name, String(text)]),
      );
      return { response: new HttpResponse({ statusCode: reply.status, headers: replyHeaders, body: reply.body }) };
    },
    updateHttpClientConfig: () => undefined,
    httpHandlerConfigs: () => ({}),
  };
}
