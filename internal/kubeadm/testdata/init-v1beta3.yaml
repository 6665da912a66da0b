---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: "cgroupfs" # as on the old nodes
--- # a socket with no scheme is deprecated
apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration:
  criSocket: /run/custom.sock
  kubeletExtraArgs:
    feature-gates: KubeletCgroupDriverFromCRI=true
...
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
