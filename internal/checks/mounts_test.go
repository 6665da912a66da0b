package checks

import "testing"

func TestMountPropagation(t *testing.T) {
	const (
		daemon      = "/proc/7/mountinfo"
		sharedRoot  = "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
		privateRoot = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
		ownRoot     = "90 89 8:1 / / rw master:1 - ext4 /dev/sda1 rw\n"
	)
	mounted := func(point string) string { return sharedRoot + "21 20 8:2 / " + point + " rw - ext4 /dev/sda2 rw\n" }
	shared := func(path string) Config { return Config{SharedMounts: []string{path}} }
	kubelet := shared("/var/lib/kubelet")
	unknownProcess := onSystemd
	unknownProcess.PID = 0
	runScenarios(t, MountPropagation, map[string]scenario{
		"shared":               {kubelet, onSystemd, nil, Pass, daemon},
		"a private root":       {Config{}, onSystemd, files{daemon: privateRoot}, Warn, "mount --make-rshared /"},
		"a needed path":        {kubelet, onSystemd, files{daemon: privateRoot}, Fail, "/var/lib/kubelet is mounted on /, which is not a shared mount"},
		"its own namespace":    {kubelet, onSystemd, files{daemon: ownRoot}, Fail, "set MountFlags=shared"},
		"rootless":             {kubelet, onSystemd, files{daemon: ownRoot, "/proc/self/uid_map": "0 0 4294967295", "/proc/7/uid_map": "0 1000 1"}, Fail, "a daemon that runs as root"},
		"a slave that will do": {Config{SlaveMounts: []string{"/a"}}, onSystemd, files{daemon: sharedRoot + "21 20 8:2 / /a rw master:2 - ext4 /dev/sda2 rw\n"}, Pass, "shared or slave"},
		"no slave":             {Config{SlaveMounts: []string{"/a/b"}}, onSystemd, files{daemon: mounted("/a")}, Fail, "not a shared or slave mount"},
		"a raw prefix":         {kubelet, onSystemd, files{daemon: mounted("/var/lib/kube")}, Fail, "mounted on /var/lib/kube,"},
		"a space":              {shared("/a b/c"), onSystemd, files{daemon: mounted(`/a\040b`)}, Fail, "mounted on /a b,"},
		"an absolute link":     {shared("/var/lib/kubelet/new"), onSystemd, files{daemon: mounted("/data"), "/proc/7/root/var/lib/kubelet": "-> /data/k"}, Fail, "(/data/k/new)"},
		"a relative link":      {kubelet, onSystemd, files{daemon: mounted("/data"), "/proc/7/root/var/lib/kubelet": "-> ../../data"}, Fail, "(/data)"},
		"a loop":               {shared("/a"), onSystemd, files{"/proc/7/root/a": "-> a"}, Unknown, "symlinks"},
		"an unknown process":   {kubelet, unknownProcess, nil, Unknown, "not found"},
		"forbidden":            {kubelet, onSystemd, files{daemon: "forbidden"}, Unknown, "as root"},
		"garbled":              {kubelet, onSystemd, files{daemon: "what\n"}, Unknown, "lists no mount"},
	})
}
