{
	"apiVersion": "kubeadm.k8s.io/v1beta4",
	"kind": "InitConfiguration",
	"nodeRegistration": {
		"criSocket": "unix:\u002f//run/custom.sock",
		"kubeletExtraArgs": [{"name": "feature-gates", "value": "KubeletCgroupDriverFromCRI=true"}]
	}
}
---
{"apiVersion":"kubelet.config.k8s.io/v1beta1","kind":"KubeletConfiguration","cgroupDriver":"cgroupfs"}
