# kubectl apply -f aws-auth.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-auth
  namespace: kube-system
data:
  # A node becomes system:node:<private DNS name>. Its role must trust EC2 alone.
  mapNodes: |
    # In the server's account: looked up with the server's own credentials.
    - roleARN: arn:aws:iam::111122223333:role/worker

    # In another account: looked up through a role there that allows ec2:DescribeInstances.
    - roleARN: arn:aws:iam::444455556666:role/worker
      ec2DescribeInstancesRoleARN: arn:aws:iam::444455556666:role/lookup
      require:
        vpcIDs: [vpc-0a1b2c3d]

  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/developer
      username: developer:{{SessionName}}
      groups: [developers]
