# Whoever edits aws-auth cannot make an admin of anyone outside the platform's account.
server:
  policies:
    - name: masters-from-one-account
      params:
        account: '111122223333'
      matchConditions:
        - name: is-admin
          expression: "'system:masters' in user.groups"
      validations:
        - expression: aws.accountID == params.account
          messageExpression: "'system:masters is for account ' + params.account + ' only'"
      auditAnnotations:
        - key: admin
          valueExpression: aws.canonicalArn
