const REGION = 'us-west-2';
const CLUSTER_ACCOUNT = '111122223333';
const SECOND_ACCOUNT = '444455556666';
const A_YEAR = { expiresInMs: 365 * 86_400_000 };

/** Fills the stand-in with two accounts, and returns who calls and what the server is told about them. */
export async function createCast(aws) {
  const controlPlane = aws.addRole({ account: CLUSTER_ACCOUNT, name: 'control-plane' });
  const lookup = aws.addRole({ account: SECOND_ACCOUNT, name: 'node-lookup', trusts: [controlPlane.arn] });
  const admin = aws.addRole({ account: CLUSTER_ACCOUNT, name: 'admin' });
  const contractor = aws.addRole({ account: SECOND_ACCOUNT, name: 'contractor' });
  const [ownWorker, secondWorker] = [CLUSTER_ACCOUNT, SECOND_ACCOUNT].map((account) =>
    aws.addRole({ account, name: 'worker', mayDescribe: false }),
  );
  const launch = (account, privateIP) => aws.addInstance({ account, region: REGION, privateIP });

  const callers = [
    ['node', "A node in the server's own account", ownWorker, launch(CLUSTER_ACCOUNT, '10.0.1.17').id],
    ['second-node', 'A node in a second account', secondWorker, launch(SECOND_ACCOUNT, '10.8.3.42').id],
    ['person', 'A person', admin, 'operator@example.com'],
    ['stranger', 'A role that nothing maps', contractor, 'visitor'],
  ].map(([name, title, role, session]) => ({ name, title, credentials: aws.session(role.arn, session, A_YEAR) }));

  const mappings = `
  mapNodes:
    # Looked up with the server's own instance role.
    - roleARN: ${ownWorker.arn}
    # Looked up with a role in that account.
    - roleARN: ${secondWorker.arn}
      ec2DescribeInstancesRoleARN: ${lookup.arn}
      require:
        cidrs: [10.8.0.0/14]

  mapRoles:
    - roleARN: ${admin.arn}
      username: 'admin:{{SessionName}}'
      groups: [system:masters]
    # Uncomment these lines to let the stranger in.
    # - roleARN: ${contractor.arn}
    #   username: 'contractor:{{SessionName}}'
    #   groups: [viewers]
`;
  const instance = launch(CLUSTER_ACCOUNT, '10.0.0.5');
  return { callers, mappings, serverEnv: await aws.metadataFor({ roleArn: controlPlane.arn, instance }) };
}
