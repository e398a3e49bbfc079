import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export class TimeoutError extends Error {
  override readonly name = 'TimeoutError';
}

/** One HTTP request, bounded in time and size. Follows no redirect. Uses undici's callbacks, which skip streams. */
export function exchange(
  pool: Dispatcher,
  request: Dispatcher.DispatchOptions,
  { timeoutMs, maxBytes, onConnected }: { timeoutMs: number; maxBytes: number; onConnected?: () => void },
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    let status = 0;
    let headers: IncomingHttpHeaders = {};
    let running: Dispatcher.DispatchController | undefined;
    let failure: Error | undefined;

    const fail = (error: Error): void => {
      clearTimeout(timer);
      reject((failure ??= error));
    };
    const abort = (error: Error): void => {
      fail(error);
      running?.abort(error);
    };
    const timer = setTimeout(() => abort(new TimeoutError(`no answer within ${timeoutMs} ms`)), timeoutMs);

    pool.dispatch(request, {
      onRequestStart(controller) {
        running = controller;
        onConnected?.();
        if (failure) controller.abort(failure);
      },
      onResponseStart(_controller, statusCode, replyHeaders) {
        status = statusCode;
        headers = replyHeaders;
      },
      onResponseData(_controller, chunk) {
        size += chunk.length;
        if (size > maxBytes) abort(new Error(`the reply is larger than ${maxBytes} bytes`));
        else chunks.push(chunk);
      },
      onResponseEnd() {
        clearTimeout(timer);
        resolve({ status, headers, body: Buffer.concat(chunks) });
      },
      onResponseError: (_controller, error) => fail(error),
    });
  });
}
