import { expect, test } from 'vitest';
import { isInstanceID, parsePrincipalArn } from '../../src/core/arn.ts';
import { nearMiss } from '../../src/core/near-miss.ts';
import { partitionOfRegion } from '../../src/core/partitions.ts';
import { quote } from '../../src/core/text.ts';

const IAM = 'arn:aws:iam::111122223333';
const STS = 'arn:aws:sts::111122223333';

test.each([
  [`${IAM}:root`, 'root', `${IAM}:root`],
  [`${IAM}:user/staff/kim`, 'user', `${IAM}:user/staff/kim`],
  [`${IAM}:role/a/b/Ops`, 'role', `${IAM}:role/Ops`],
  ['ARN:AWS:IAM::111122223333:ROLE/Ops', 'role', `${IAM}:role/Ops`],
  [`${STS}:assumed-role/Ops/kim@example.com`, 'assumed-role', `${IAM}:role/Ops`],
  [`${STS}:federated-user/kim`, 'federated-user', `${STS}:federated-user/kim`],
  ['arn:aws-cn:sts::111122223333:assumed-role/a/b', 'assumed-role', 'arn:aws-cn:iam::111122223333:role/a'],
])('reads %s', (text, kind, canonical) => {
  expect(parsePrincipalArn(text)).toMatchObject({ kind, canonical, accountID: '111122223333' });
});

test.each([
  '',
  `${IAM}:role`,
  `${IAM}:role/`,
  `${IAM}:role/*`,
  `${IAM}:role/a\n`,
  `${IAM}:group/a`,
  `${IAM}:root/a`,
  `${STS}:role/a`,
  `${STS}:assumed-role/a`,
  'arn:aws:iam::123:role/a',
  'arn:other:iam::111122223333:role/a',
  'arn:aws:iam:us-east-1:111122223333:role/a',
])('refuses the ARN %j', (text) => {
  expect(parsePrincipalArn(text)).toBeUndefined();
});

test.each([
  ['i-0123abcd', true],
  ['i-0123456789abcdef0', true],
  ['i-0123456789', false],
  ['i-0123abcd\n', false],
  ['i-*', false],
])('%j as an instance id: %s', (text, expected) => {
  expect(isInstanceID(text)).toBe(expected);
});

test.each([
  ['ap-southeast-12', 'aws'],
  ['us-gov-west-1', 'aws-us-gov'],
  ['cn-north-1', 'aws-cn'],
  ['eusc-de-east-1', 'aws-eusc'],
  ['us-isob-east-1', 'aws-iso-b'],
  ['s3-us-west-2', undefined],
  ['us-west-2a', undefined],
])('the region %s is in %s', (region, id) => {
  expect(partitionOfRegion(region)?.id).toBe(id);
});

test.each([
  ['map_roles', 'mapRoles'],
  ['mapNdoes', 'mapNodes'],
  ['prot', 'port'],
  ['path', undefined],
  ['', undefined],
])('%j is a near miss of %s', (text, meant) => {
  expect(nearMiss(text, ['mapNodes', 'mapRoles', 'port'])).toBe(meant);
});

test('quoted text is short, and cannot forge a log line', () => {
  expect(quote('a\n\u001b\u202e\u2028')).toBe('"a\\n\\u001b\\u202e\\u2028"');
  expect(quote('abcdef', 3)).toBe('"abc..."');
});
