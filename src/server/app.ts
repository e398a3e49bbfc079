import express, { type ErrorRequestHandler, type Express, type Request, type Response } from 'express';
import type { Outcome } from '../review.ts';
import type { Audit } from './audit.ts';
import type { Metrics } from './metrics.ts';
import { httpStatusOf, readTokenReview, writeTokenReview } from './token-review.ts';

export interface HealthParts {
  readonly metrics: Metrics;
  /** Why the server should get no traffic, or undefined if it is ready. */
  readonly notReady: () => string | undefined;
}

export interface WebhookParts extends HealthParts {
  readonly review: (token: string) => Promise<Outcome>;
  readonly audit: Audit;
}

const MAX_REVIEW_BYTES = 64 * 1024;

/** What the plain HTTP port serves. */
export function healthApp(parts: HealthParts): Express {
  return addHealthRoutes(bareApp(), parts);
}

/** What the TLS port serves. */
export function webhookApp(parts: WebhookParts): Express {
  const { review, audit, metrics } = parts;

  function refuse(request: Request, response: Response, status: number, problem: string): void {
    audit.malformed(problem, request.socket.remoteAddress);
    metrics.reviewed('malformed', 0);
    sendText(response, status, problem);
  }

  async function authenticate(request: Request, response: Response): Promise<void> {
    const asked = readTokenReview(request.body);
    if (!asked) return refuse(request, response, 400, 'the body must be a TokenReview (v1 or v1beta1) with spec.token');
    const startedAt = performance.now();
    const outcome = await review(asked.token);
    const durationMs = performance.now() - startedAt;
    audit.reviewed(outcome, request.socket.remoteAddress, durationMs);
    metrics.reviewed(outcome, durationMs / 1000);
    response.status(httpStatusOf(outcome)).type('json').send(writeTokenReview(asked.apiVersion, outcome));
  }

  // The parser's own message quotes the body, which holds the token.
  const unreadableBody: ErrorRequestHandler = (error: { status?: number }, request, response, next) => {
    if (error.status === undefined) next(error);
    else if (error.status === 413) refuse(request, response, 413, `the body is larger than ${MAX_REVIEW_BYTES} bytes`);
    else refuse(request, response, 400, 'the body must be JSON');
  };

  const app = bareApp();
  app.post(
    '/authenticate',
    express.json({ limit: MAX_REVIEW_BYTES, type: () => true, inflate: false }),
    authenticate,
    unreadableBody,
  );
  app.all('/authenticate', (request, response) => refuse(request, response.set('allow', 'POST'), 405, 'use POST'));
  return addHealthRoutes(app, parts);
}

function bareApp(): Express {
  // Outside production, Express puts stack traces in replies.
  return express().disable('x-powered-by').disable('etag').set('env', 'production');
}

function addHealthRoutes(app: Express, { metrics, notReady }: HealthParts): Express {
  app.get('/healthz', (_request, response) => sendText(response, 200, 'ok'));
  app.get('/readyz', (_request, response) => {
    const reason = notReady();
    sendText(response, reason === undefined ? 200 : 503, reason ?? 'ok');
  });
  app.get('/metrics', async (_request, response) => {
    response.set('content-type', metrics.registry.contentType).end(await metrics.registry.metrics());
  });
  return app;
}

function sendText(response: Response, status: number, text: string): void {
  response.status(status).type('text').send(text);
}
