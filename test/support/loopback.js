import { BlockList, isIP } from 'node:net';

const loopback = new BlockList();
loopback.addSubnet('127.0.0.0', 8);
loopback.addAddress('::1', 'ipv6');

export function isLoopback(host) {
  const family = isIP(host);
  return family === 0 ? host.toLowerCase() === 'localhost' : loopback.check(host, `ipv${family}`);
}

// Global, so that the guard and the tests share one list even if this module is loaded twice.
const escapes = (globalThis[Symbol.for('loopback-only.escapes')] ??= []);

export function reportEscape(attempt) {
  escapes.push(attempt);
}

export function takeEscapes() {
  return escapes.splice(0);
}
