apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
x-shared:
  - &socket {criSocket: "unix:///run/custom.sock"}
  - &other {criSocket: "unix:///run/other.sock"}
  - &gates KubeletCgroupDriverFromCRI=true
nodeRegistration:
  <<: [*socket, *other]
  kubeletExtraArgs:
    feature-gates: *gates
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
<<: {cgroupDriver: systemd}
cgroupDriver: >-
  cgroupfs
