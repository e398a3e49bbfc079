apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kube-iam-authenticator
  namespace: kube-system
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [aws-auth]
    verbs: [list, watch]
