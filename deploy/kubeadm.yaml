# Merge into your ClusterConfiguration. The apiserver does not start until kubeconfig.yaml exists on its node.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
apiServer:
  extraArgs:
    - name: authentication-token-webhook-config-file
      value: /etc/kubernetes/aws-iam-authenticator/kubeconfig.yaml
  extraVolumes:
    - name: iam-webhook
      hostPath: /etc/kubernetes/aws-iam-authenticator
      mountPath: /etc/kubernetes/aws-iam-authenticator
      pathType: DirectoryOrCreate
      readOnly: true
