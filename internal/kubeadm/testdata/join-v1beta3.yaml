apiVersion: kubeadm.k8s.io/v1beta3
kind: JoinConfiguration
discovery:
  bootstrapToken: {token: abcdef.0123456789secret, apiServerEndpoint: "127.0.0.1:6443", unsafeSkipCAVerification: true}
nodeRegistration:
  criSocket: unix:///run/custom.sock
  kubeletExtraArgs: {feature-gates: KubeletCgroupDriverFromCRI=true}
