import type { Express, Request, Response } from 'express';
import http from 'node:http';

/**
 * Express swaps the prototype of every request and response, which throws away V8's optimised code for Node's whole
 * HTTP path. With these server options they are born with that prototype, and the swap does nothing.
 */
export function expressMessages(app: Express): http.ServerOptions {
  class IncomingMessage extends http.IncomingMessage {}
  class ServerResponse<Incoming extends http.IncomingMessage> extends http.ServerResponse<Incoming> {}
  app.request = Object.setPrototypeOf(IncomingMessage.prototype, app.request) as Request;
  app.response = Object.setPrototypeOf(ServerResponse.prototype, app.response) as Response;
  return { IncomingMessage, ServerResponse };
}
