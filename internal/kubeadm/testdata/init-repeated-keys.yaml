apiVersion: kubeadm.k8s.io/v1beta3
Kind: InitConfiguration
nodeRegistration:
  kubeletExtraArgs: {cgroup-driver: systemd}
nodeRegistration:
  criSocket: unix:///run/first.sock
  criSocket: unix:/run/custom.sock
  crisocket: unix:///run/misspelt.sock
  kubeletExtraArgs: {feature-gates: A=true, feature-gates: KubeletCgroupDriverFromCRI=true}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
cgroupDriver: cgroupfs
