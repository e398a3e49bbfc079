// The least that any Node webhook could cost: it reads the body and sends a constant.
import { readFileSync } from 'node:fs';
import https from 'node:https';

const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));
const reply = '{"status":{"authenticated":true}}';

const server = https.createServer({ cert, key, keepAliveTimeout: 120_000 }, (request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => response.setHeader('content-type', 'application/json').end(reply));
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
