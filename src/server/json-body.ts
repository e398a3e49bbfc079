import type { IncomingMessage } from 'node:http';
import { nextTurn } from '../platform/next-turn.ts';

export class BadBody extends Error {
  constructor(
    readonly status: 400 | 408 | 413,
    message: string,
  ) {
    super(message);
  }
}

/** Stands in for express.json(), to spare each review its charset and media-type handling. */
export async function readJsonBody(request: IncomingMessage, maxBytes: number): Promise<unknown> {
  const body = await readBody(request, maxBytes);
  await nextTurn();
  try {
    return JSON.parse(body.toString());
  } catch {
    // The parser's own message quotes the body, which holds the token.
    throw new BadBody(400, 'the body must be JSON');
  }
}

function readBody(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const refuseSize = (): void => reject(new BadBody(413, `the body is larger than ${maxBytes} bytes`));
    if (Number(request.headers['content-length']) > maxBytes) return refuseSize();

    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      if (size > maxBytes) return;
      size += chunk.length;
      if (size > maxBytes) refuseSize();
      else chunks.push(chunk);
    });
    request.on('error', () => reject(new BadBody(408, 'the body did not arrive whole in time')));
    request.on('end', () => resolve(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)));
  });
}
