import { expect, test } from 'vitest';
import { compile, entriesOf } from '../../src/mapping/compile.ts';
import { readConfigMapData, unreadableDocument } from '../../src/mapping/document.ts';

test('last good entries that matched by ARN do not survive a switch to matching by id', () => {
  const document = readConfigMapData({ mapRoles: '- {rolearn: "arn:aws:iam::111122223333:role/ops", username: ops}' });
  const before = compile(document, { backend: 'DynamicFile' });
  const kept = (byUserID) => entriesOf(compile(unreadableDocument([]), { backend: 'DynamicFile', byUserID }, before));
  expect([kept(false).length, kept(true).length]).toEqual([1, 0]);
});
