import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

/** One HTTP exchange. `body` is parsed if the reply is JSON; `text` is always the raw reply. */
export async function request(url, { body, ...options } = {}) {
  const response = await new Promise((resolve, reject) => {
    (url.startsWith('https:') ? https : http).request(url, options, resolve).on('error', reject).end(body);
  });
  const raw = await text(response);
  const isJSON = response.headers['content-type']?.includes('json');
  return { status: response.statusCode, headers: response.headers, text: raw, body: isJSON ? JSON.parse(raw) : raw };
}
