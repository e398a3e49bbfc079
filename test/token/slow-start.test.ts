import { expect, test } from 'vitest';
import { SlowStart } from '../../src/token/slow-start.ts';

const settle = () => new Promise((done) => setImmediate(done));

test('a cold pool opens 32 connections at a time, and grows as they open', async () => {
  const pool = new SlowStart();
  const places = [];
  for (let n = 0; n < 100; n++) pool.enter(60_000).then((place) => places.push(place));
  await settle();
  expect(places).toHaveLength(32);

  for (const place of places.slice(0, 10)) place.connected();
  await settle();
  expect(places).toHaveLength(42);

  places[0].leave();
  await settle();
  expect(places).toHaveLength(43);
});

test('a call that finds no place is shed, and takes none with it', async () => {
  const pool = new SlowStart();
  const places = await Promise.all(Array.from({ length: 32 }, () => pool.enter(0)));
  await expect(pool.enter(1)).rejects.toMatchObject({ reason: 'overloaded' });
  places[0].leave();
  await expect(pool.enter(0)).resolves.toBeDefined();
});
