import { copyFileSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { readConfigMapData } from '../../src/mapping/document.ts';
import { compilePolicies } from '../../src/policy/compile.ts';
import { evaluatePolicies } from '../../src/policy/evaluate.ts';
import { Snapshot } from '../../src/sources/snapshot.ts';
import { MappingStore } from '../../src/sources/store.ts';
import { scratchDir } from '../support/scratch.ts';

const role = (name) => `- {rolearn: "arn:aws:iam::111122223333:role/${name}", username: ${name}}\n`;
const snapshotIn = (dir) => join(dir, 'mappings-snapshot.json');

function start(dir, clusterID = 'prod') {
  const log = { error: vi.fn(), warn: vi.fn(), info: vi.fn() };
  const onWriteFailure = vi.fn();
  const snapshot = new Snapshot(dir, clusterID, log, onWriteFailure);
  const store = new MappingStore({
    dialectOf: (backend) => ({ backend }),
    snapshot,
    log,
    now: Date.now,
  });
  store.setOrder(['EKSConfigMap']);
  const edit = (mapRoles) => store.apply('EKSConfigMap', mapRoles, () => readConfigMapData({ mapRoles }));
  const usernames = () => [...store.backends[0].mappings.others.values()].map((entry) => entry.username);
  return { store, log, onWriteFailure, edit, usernames };
}

afterEach(() => vi.restoreAllMocks());

test('a backend is ready only once it has loaded, from its source or the snapshot', () => {
  const dir = scratchDir();
  const first = start(dir);
  expect(first.store.ready).toBe(false);
  first.edit(role('ops'));
  expect(start(dir).store.ready).toBe(true);
  expect(statSync(snapshotIn(dir)).mode & 0o777).toBe(0o600);
});

test('a restart over a broken edit keeps the last good value and reports the line', () => {
  const dir = scratchDir();
  const broken = `${role('dev')}- [`;
  const first = start(dir);
  first.edit(role('ops'));
  first.edit(broken);
  const second = start(dir);
  second.edit(broken);
  expect(second.usernames()).toEqual(['ops']);
  expect(second.log.error.mock.calls[0][0]).toMatchObject({ code: 'yaml_syntax', key: 'mapRoles', line: 2 });
});

test.each([
  ['cut short', (text) => text.slice(0, 50)],
  ['empty', () => ''],
  ['null', () => 'null'],
  ['altered', (text) => text.replace('"username":"ops"', '"username":"root"')],
  ['of an unknown version', (text) => text.replace('"version":1', '"version":99')],
  ["another cluster's", (text) => text.replace('prod', 'test')],
])('a snapshot that is %s is reported and set aside', (_name, damage) => {
  const dir = scratchDir();
  start(dir).edit(role('ops'));
  const damaged = damage(readFileSync(snapshotIn(dir), 'utf8'));
  writeFileSync(snapshotIn(dir), damaged);
  const { store, log } = start(dir);
  expect(store.ready).toBe(false);
  expect(log.error).toHaveBeenCalledOnce();
  expect(readFileSync(`${snapshotIn(dir)}.damaged`, 'utf8')).toBe(damaged);
});

test('a failed write removes the outdated snapshot, so that a restart revives nothing', () => {
  const dir = scratchDir();
  const running = start(dir);
  running.edit(role('ops') + role('dev'));
  vi.spyOn(fs, 'writeFileSync').mockImplementation(() => {
    throw new Error('ENOSPC');
  });
  running.edit(role('ops'));
  expect(running.usernames()).toEqual(['ops']);
  expect(running.onWriteFailure).toHaveBeenCalledOnce();
  expect(existsSync(snapshotIn(dir))).toBe(false);
});

test('a snapshot of format version 1 opens whole', () => {
  const dir = join(scratchDir(), 'state');
  mkdirSync(dir);
  copyFileSync(join(import.meta.dirname, '../fixtures/snapshot-v1.json'), snapshotIn(dir));
  const { order, backends, limits } = new Snapshot(dir, 'prod').load();
  expect(order).toEqual(['EKSConfigMap', 'CRD']);
  expect(backends.CRD.entries).toMatchObject([{ object: 'ops', username: 'ops' }]);
  expect(limits.approval).toMatchObject({ groups: ['system:masters'], usernamePrefixes: ['system:'] });
  const { policies, problems } = compilePolicies(limits.policies);
  const admin = { identity: { accountID: '444455556666' }, user: { groups: ['system:masters'] } };
  expect([problems, evaluatePolicies(policies, admin)[0].denial.reason]).toEqual([[], 'policy_denied']);

  const { store, usernames } = start(dir);
  expect(usernames()).toEqual(['ops:{{SessionName}}', 'dev', 'kim', undefined]);
  expect([...store.backends[0].mappings.nodes.values()]).toMatchObject([
    {
      subject: 'arn:aws:iam::444455556666:role/worker',
      principalID: 'AROAEXAMPLEWORKER',
      groups: ['system:bootstrappers', 'system:nodes'],
      node: {
        nodeName: 'instanceID',
        lookupRoleARN: 'arn:aws:iam::444455556666:role/lookup',
        externalID: 'prod',
        regions: ['us-west-2'],
        require: { vpcIDs: ['vpc-0a1b2c3d'], cidrs: ['10.8.0.0/14'], tags: [['cluster', 'prod']] },
      },
    },
    { subject: 'arn:aws:iam::444455556666:role/broken', invalid: true },
  ]);
});
