# An account's root user never signs in, whatever maps it. mapAccounts would otherwise let it in.
server:
  policies:
    - name: no-root
      validations:
        - expression: "!aws.arn.endsWith(':root')"
          message: the root user may not sign in
