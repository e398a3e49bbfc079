import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { runServer } from '../support/run-server.ts';
import { makeToken } from '../support/token.ts';
import { CLUSTER_ID, HOME_ACCOUNT, NODE_ACCOUNT, startAccounts } from './support/accounts.ts';
import { documentsIn, installBlock, shipped } from './support/shipped.ts';

const template = parse(shipped('deploy/iam/lookup-role.yaml'));
const serverPolicy = JSON.parse(shipped('deploy/iam/server-policy.json'));
const ServerRoleArn = `arn:aws:iam::${HOME_ACCOUNT}:role/control-plane`;
const actionsOf = (policy) => policy.Statement.flatMap(({ Action }) => Action);

/** The role's properties, with the template's functions worked out. */
function lookupRole(parameters) {
  const functions = {
    Ref: (name) => parameters[name] ?? template.Parameters[name]?.Default,
    'Fn::Equals': ([left, right]) => left === right,
    'Fn::Not': ([value]) => !value,
    'Fn::If': ([condition, yes, no]) => (evaluate(template.Conditions[condition]) ? yes : no),
  };
  function evaluate(node) {
    if (typeof node !== 'object') return node;
    if (Array.isArray(node)) return node.map(evaluate);
    const entries = Object.entries(node).map(([key, value]) => [key, evaluate(value)]);
    const [[name, operand]] = entries;
    return name in functions ? functions[name](operand) : Object.fromEntries(entries);
  }
  return evaluate(template.Resources.LookupRole.Properties);
}

let accounts;

beforeAll(async () => {
  accounts = await startAccounts();
});

afterAll(() => accounts?.aws.close());

test.for([
  ['', undefined],
  ['prod', { StringEquals: { 'sts:ExternalId': 'prod' } }],
])('with the external id "%s", the role trusts the server alone', ([ExternalId, Condition]) => {
  expect(lookupRole({ ServerRoleArn, ExternalId }).AssumeRolePolicyDocument.Statement).toEqual([
    { Effect: 'Allow', Action: 'sts:AssumeRole', Principal: { AWS: ServerRoleArn }, Condition },
  ]);
});

test.for([
  ['ServerRoleArn', ServerRoleArn, true],
  ['ServerRoleArn', `arn:aws-us-gov:iam::${HOME_ACCOUNT}:role/path/masters.prod.example.com`, true],
  ['ServerRoleArn', `arn:aws:iam::${HOME_ACCOUNT}:root`, false],
  ['ServerRoleArn', '*', false],
  ['ExternalId', '', true],
  ['ExternalId', 'x', false],
])('%s "%s" is accepted: %s', ([name, value, accepted]) => {
  expect(new RegExp(`^(${template.Parameters[name].AllowedPattern})$`).test(value)).toBe(accepted);
});

test("the install page's role and mapping fit the policies, which allow just the calls that a lookup makes", async () => {
  const { aws } = accounts;
  const overrides = installBlock('cloudformation deploy').matchAll(/(\w+)=(\S+)/g);
  const role = lookupRole(Object.fromEntries([...overrides].map(([, name, value]) => [name, value])));
  const [{ Principal, Condition }] = role.AssumeRolePolicyDocument.Statement;
  const { arn } = aws.addRole({
    account: NODE_ACCOUNT,
    name: role.RoleName,
    trusts: [Principal.AWS],
    externalID: Condition.StringEquals['sts:ExternalId'],
  });
  const mapNodes = parse(documentsIn(installBlock('mapNodes:'))[0].data.mapNodes);
  const server = await runServer({ config: { clusterID: CLUSTER_ID, server: { mapNodes } }, env: accounts.serverEnv });
  onTestFinished(() => server.stop());
  const worker = await accounts.launchWorker();

  const { body } = await server.review(makeToken(worker.credentials, { clusterID: CLUSTER_ID }));

  expect(body.status.user.username).toBe(`system:node:${worker.privateDnsName}`);
  const calls = aws.calls().map(({ service, action }) => `${service}:${action}`);
  const needingPermission = new Set(calls.filter((call) => call !== 'sts:GetCallerIdentity'));
  expect(new Set(actionsOf(serverPolicy))).toEqual(needingPermission);
  expect(serverPolicy.Statement.find(({ Action }) => Action === 'sts:AssumeRole').Resource).toEqual([arn]);
  expect(role.Policies.flatMap(({ PolicyDocument }) => actionsOf(PolicyDocument))).toEqual(['ec2:DescribeInstances']);
});
