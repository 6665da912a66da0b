package checks

import "testing"

func TestTheKubeletsVersion(t *testing.T) {
	const inPath, inUnit = "/path/kubelet --version", "/usr/bin/kubelet --version"
	old := facts{CRIVersion: "v1alpha2", PID: 7}
	runScenarios(t, CRIVersion, map[string]scenario{
		"as the kubelet prints it": {Config{KubeletVersion: "Kubernetes v1.34.3\n"}, old, nil, Fail, "is 1.34"},
		"from PATH":                {Config{}, old, files{inPath: "Kubernetes v1.33.1-eks-1\n"}, Fail, "is 1.33"},
		"the unit's before PATH":   {Config{}, old, files{dropIn: kubeadmDropIn, inUnit: "Kubernetes v1.32.0", inPath: "Kubernetes v1.33.1"}, Fail, "is 1.32"},
		"never a wrapper":          {Config{}, old, files{dropIn: "[Service]\nExecStart=/bin/wrap\n", "/bin/wrap --version": "1.32"}, Warn, "1.26"},
		"before a kind node's":     {Config{}, old, files{inPath: "Kubernetes v1.33.1", "/kind/version": "v1.32.0"}, Fail, "is 1.33"},
		"the given one wins":       {Config{KubeletVersion: "1.25"}, old, files{inPath: "Kubernetes v1.33.1"}, Warn, "1.26"},
		"other output":             {Config{}, old, files{inPath: "hunter2"}, Warn, "1.26"},
		"a daemon in a container":  {Config{}, old, files{"/proc/7/status": "Name:\tcontainerd\nNSpid:\t7\t1\n", inPath: "Kubernetes v1.33.1"}, Warn, "1.26"},
		"a forwarder":              {Config{}, old, files{"/proc/7/status": "Name:\tssh\n", inPath: "Kubernetes v1.33.1"}, Warn, "1.26"},
	})
}
