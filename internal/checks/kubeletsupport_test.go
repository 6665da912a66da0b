package checks

import (
	"errors"
	"testing"
)

func TestKubeletSupport(t *testing.T) {
	kubelet := func(version string) Config { return Config{KubeletVersion: version} }
	current := containerd("v2.1.0", systemdConfig)
	current.CgroupDriver = "systemd"
	v1 := func(changes files) files { return onCgroupV1(kubeadmNode(changes)) }
	const allowed = "failCgroupV1: false\n"
	runScenarios(t, KubeletSupport, map[string]scenario{
		"cgroup v2 suits every version": {Config{}, current, nil, Pass, "cgroup v2"},
		"cgroup v1 and 1.34":            {kubelet("1.34"), current, v1(nil), Pass, "1.34 accepts"},
		"cgroup v1 and 1.35":            {kubelet("1.35"), current, v1(nil), Fail, "set failCgroupV1: false"},
		"cgroup v1 on a kind node":      {Config{}, current, v1(files{"/kind/version": "v1.35.0\n"}), Fail, "this one is 1.35"},
		"cgroup v1 and no version":      {Config{}, current, v1(nil), Unknown, "--kubelet-version"},
		"cgroup v1 and no config":       {kubelet("1.35"), current, onCgroupV1(nil), Warn, "no config yet"},
		"allowed in the config":         {kubelet("1.35"), current, v1(files{configYAML: allowed}), Pass, "is false"},
		"allowed in YAML 1.1":           {kubelet("1.35"), current, v1(files{configYAML: "failCgroupV1: no\n"}), Pass, "is false"},
		"allowed in --config-dir":       {kubelet("1.35"), current, v1(files{flagsEnv: "KUBELET_KUBEADM_ARGS=--config-dir /k", "/k/a.conf": allowed}), Pass, "is false"},
		"allowed by the flag":           {kubelet("1.35"), current, v1(files{flagsEnv: "KUBELET_KUBEADM_ARGS=--fail-cgroupv1=false"}), Pass, "is false"},
		"refused by the flag":           {kubelet("1.34"), current, v1(files{configYAML: allowed, flagsEnv: "KUBELET_KUBEADM_ARGS=--fail-cgroupv1 --v=2"}), Fail, "is true"},
		"an unreadable config":          {kubelet("1.35"), current, v1(files{configYAML: "forbidden"}), Unknown, "as root"},
		"no cgroups":                    {kubelet("1.35"), current, files{cgroupV2Marker: "absent"}, Unknown, "neither"},

		"no RuntimeConfig and 1.34":          {kubelet("1.34"), onSystemd, nil, Pass, "does not need"},
		"no RuntimeConfig and 1.35":          {kubelet("1.35"), onSystemd, nil, Warn, "containerd 2.0"},
		"no RuntimeConfig and 1.38":          {kubelet("1.38"), onSystemd, nil, Warn, "does not serve CRI RuntimeConfig"},
		"no RuntimeConfig and no version":    {Config{}, onSystemd, nil, Unknown, "--kubelet-version"},
		"containerd 2 through an old crictl": {kubelet("1.38"), throughOldCrictl(current), nil, Pass, "serves CRI RuntimeConfig"},
		"containerd 1 through an old crictl": {kubelet("1.38"), throughOldCrictl(onSystemd), nil, Warn, "does not serve"},
		"Docker":                             {kubelet("1.38"), facts{Name: "docker", CgroupDriver: "systemd"}, nil, Unknown, "not probed over CRI"},
		"a failed request":                   {kubelet("1.38"), facts{CRIVersion: "v1", Err: errors.New("broken")}, nil, Unknown, "broken"},
	})
}
