// Keeps tests off the network. It is both a vitest setup file and a `node --import` preload.
import dgram from 'node:dgram';
import dns from 'node:dns';
import { writeSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import { isLoopback, reportEscape, takeEscapes } from './loopback.js';

/** Wraps every way out of the process. Returns a function that removes the wrappers. */
export function installGuard({ allows, report }) {
  const undo = [];
  const refusal = (verb, host) => {
    report(`${verb} ${host}`);
    return Object.assign(new Error(`tests may not ${verb} ${host}`), { code: 'ELOOPBACKONLY' });
  };
  const wrap = (owner, name, replacement) => {
    const original = owner[name];
    // The copied properties tell util.promisify what dns.lookup returns.
    owner[name] = Object.defineProperties(function (...args) {
      return replacement.call(this, args, () => original.apply(this, args));
    }, symbolsOf(original));
    undo.push(() => (owner[name] = original));
  };

  wrap(net.Socket.prototype, 'connect', function (args, proceed) {
    const host = hostOf(args);
    if (host === undefined || allows(host)) return proceed();
    const error = refusal('connect to', host);
    this.connecting = true;
    process.nextTick(() => this.destroy(error));
    return this;
  });

  for (const name of ['send', 'connect']) {
    wrap(dgram.Socket.prototype, name, (args, proceed) => {
      const host = args.slice(1).find((arg) => typeof arg === 'string');
      if (host === undefined || allows(host)) return proceed();
      throw refusal('send to', host);
    });
  }

  for (const owner of [dns, dns.Resolver.prototype, dns.promises, dns.promises.Resolver.prototype]) {
    for (const name of Object.getOwnPropertyNames(owner).filter((key) => /^(lookup|resolve|reverse)/.test(key))) {
      wrap(owner, name, (args, proceed) => {
        // Only `lookup` can answer without a name server. `listen` calls it with the address to bind.
        if (name === 'lookup' && (!args[0] || net.isIP(args[0]) || allows(args[0]))) return proceed();
        const error = refusal('resolve', args[0]);
        const callback = args.at(-1);
        return typeof callback === 'function' ? process.nextTick(callback, error) : Promise.reject(error);
      });
    }
  }

  syncBuiltinESMExports();
  return () => {
    for (const step of undo) step();
    syncBuiltinESMExports();
  };
}

/** The host that the arguments of `socket.connect` name, or undefined for a Unix socket. */
export function hostOf(args) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  if (typeof first === 'object' && first !== null) return first.path ? undefined : first.host || 'localhost';
  if (typeof first === 'string' && Number.isNaN(Number(first))) return undefined;
  return typeof second === 'string' ? second : 'localhost';
}

function symbolsOf(object) {
  return Object.fromEntries(Object.getOwnPropertySymbols(object).map((key) => [key, { value: object[key] }]));
}

if (globalThis.__vitest_worker__) {
  const { afterAll, afterEach } = await import('vitest');
  installGuard({ allows: isLoopback, report: reportEscape });
  // Checked afterwards, because the code under test may swallow the refusal.
  const check = () => {
    const escapes = takeEscapes();
    if (escapes.length > 0) throw new Error(`A test tried to leave loopback: ${escapes.join(', ')}`);
  };
  afterEach(check);
  afterAll(check);
} else {
  installGuard({
    allows: isLoopback,
    report(attempt) {
      // spawn-cli.ts looks for this line and fails the test that started the process.
      writeSync(2, `\nloopback-only: refused to ${attempt}\n`);
      process.exit(97);
    },
  });
}
