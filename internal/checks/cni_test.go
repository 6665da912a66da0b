package checks

import (
	"maps"
	"strings"
	"testing"
)

func TestCNI(t *testing.T) {
	const file, network = "/etc/cni/net.d/10.conflist", "{\r\n" + `"name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local"}}]}`
	loaded := onSystemd
	loaded.NetworkReady = true
	other := loaded
	other.Info = map[string]string{"cniconfig": `{"Networks": [{"Config": {"Name": "cni-loopback"}}, {"Config": {"Name": "old"}}]}`}
	complete := files{file: network, "/opt/cni/bin/ptp": "", "/opt/cni/bin/host-local": "", "/opt/cni/bin/loopback": ""}
	with := func(name, content string) files {
		changed := maps.Clone(complete)
		changed[name] = content
		return changed
	}
	noLoopback := with("/opt/cni/bin/loopback", "absent")
	configured := func(config string) facts {
		runtime := containerd("2.1.0", config)
		runtime.NetworkReady = true
		return runtime
	}
	internalLoopback := configured(`{"containerd": {}, "cni": {"useInternalLoopback": true}}`)
	handlerDir := configured(`{"containerd": {"defaultRuntimeName": "a", "runtimes": {"a": {"cniConfDir": "/a"}}}, "cni": {"confDir": "/etc/cni/net.d"}}`)
	rejected := configured(systemdConfig)
	rejected.Info["lastCNILoadStatus"] = "cni config load failed: failed to load CNI config list file " + file + ": no name: failed to load cni config"
	crioReady := facts{Name: "cri-o", CRIVersion: "v1", NetworkReady: true}
	crioWaiting := facts{Name: "cri-o", CRIVersion: "v1", NetworkMessage: "no CNI configuration file in /other"}
	runScenarios(t, CNI, map[string]scenario{
		"no config":               {Config{}, onSystemd, files{"/etc/cni/net.d/README": ""}, Pass, "normal before kubeadm"},
		"loaded":                  {Config{}, loaded, complete, Pass, "has loaded " + file},
		"not loaded":              {Config{}, onSystemd, complete, Warn, "has not loaded " + file},
		"another loaded":          {Config{}, other, complete, Warn, `no network named "pods"`},
		"a missing plugin":        {Config{}, loaded, files{file: network, "/opt/cni/bin/ptp": ""}, Warn, ": host-local"},
		"a byte order mark":       {Config{}, loaded, files{file: "\ufeff" + network}, Warn, "not a valid CNI config"},
		"no loopback":             {Config{}, loaded, noLoopback, Warn, "not in /opt/cni/bin: loopback"},
		"an internal loopback":    {Config{}, internalLoopback, noLoopback, Pass, "has loaded"},
		"a handler's directory":   {Config{}, handlerDir, with("/a/1.conf", `{"name": "a", "type": "a"}`), Pass, "has loaded " + file},
		"a directory named .conf": {Config{}, loaded, with("/etc/cni/net.d/00.conf/x", ""), Unknown, "is a directory"},
		"rejected":                {Config{}, rejected, complete, Warn, file + ": no name"},
		"an old crictl":           {Config{}, throughOldCrictl(loaded), complete, Pass, "has loaded " + file},
		"CRI-O skips a file":      {Config{}, crioReady, with("/etc/cni/net.d/00.conf", "{"), Pass, "cri-o reports that its network is ready;"},
		"CRI-O reads elsewhere":   {Config{}, crioReady, nil, Pass, "cri-o reports that its network is ready;"},
		"CRI-O before kubeadm":    {Config{}, crioWaiting, nil, Pass, "normal before kubeadm: no CNI configuration file in /other"},
		"CRI-O loads nothing":     {Config{}, crioWaiting, complete, Warn, file + " exists, but"},
		"Docker":                  {Config{}, facts{Name: "docker"}, files{file: network}, Unknown, "not probed over CRI"},
		"broken":                  {Config{}, loaded, files{file: "{"}, Warn, "not a valid CNI config"},
		"forbidden":               {Config{}, loaded, files{file: "forbidden"}, Unknown, file},
		"too large":               {Config{}, loaded, files{file: strings.Repeat(" ", maxFile+1)}, Unknown, "4 MiB"},
	})
}
