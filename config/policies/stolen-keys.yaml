# GetCallerIdentity needs no permission, so revoking a session in IAM does not stop its tokens. This does, from the next
# review on, cached token or not. The apiserver's own cache adds up to two minutes.
server:
  policies:
    - name: stolen-keys
      params:
        accessKeyIDs:
          - ASIAIOSFODNN7EXAMPLE
      validations:
        - expression: '!(aws.accessKeyID in params.accessKeyIDs)'
          message: this access key is on the deny list
