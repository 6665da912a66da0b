apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens:
  - token: abcdef.0123456789secret
nodeRegistration:
  criSocket: unix:///run/custom.sock
  kubeletExtraArgs:
    - name: feature-gates
      value: KubeletCgroupDriverFromCRI=true
    - name: node-labels
      value: note=secret
---# the kubelet
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
