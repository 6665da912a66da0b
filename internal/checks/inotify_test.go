package checks

import (
	"maps"
	"testing"
)

func TestInotify(t *testing.T) {
	const sockets, hostLimit, ownLimit = "/proc/7/net/unix", "/proc/sys/fs/inotify/max_user_instances", "/proc/sys/user/max_inotify_instances"
	left := func(count string, changes files) files {
		all := files{freeInstances: count, sockets: "", hostLimit: "128\n", ownLimit: "128\n"}
		maps.Copy(all, changes)
		return all
	}
	docker := facts{Name: "docker", CgroupDriver: "systemd", PID: 7}
	runScenarios(t, Inotify, map[string]scenario{
		"enough":                   {Config{}, onSystemd, nil, Pass, "can open the 7"},
		"just enough to start":     {Config{}, onSystemd, left("6", kubeadmNode(nil)), Warn, "6 inotify instances left"},
		"too few":                  {Config{}, onSystemd, left("5", kubeadmNode(nil)), Fail, "sysctl -w fs.inotify.max_user_instances=512"},
		"enough for 1.30":          {Config{KubeletVersion: "1.30"}, onSystemd, left("5", kubeadmNode(nil)), Warn, "uses up to 7"},
		"too few for 1.30":         {Config{KubeletVersion: "1.30"}, onSystemd, left("4", kubeadmNode(nil)), Fail, "needs 5"},
		"too few for 1.31":         {Config{KubeletVersion: "1.31"}, onSystemd, left("5", kubeadmNode(nil)), Fail, "needs 6"},
		"enough without kubeadm":   {Config{}, onSystemd, left("4", nil), Warn, "uses up to 7"},
		"too few without kubeadm":  {Config{}, onSystemd, left("3", nil), Fail, "needs 4"},
		"a limit that is hidden":   {Config{}, onSystemd, left("0", files{hostLimit: "forbidden"}), Fail, "raise fs.inotify.max_user_instances on the host"},
		"a limit that is high":     {Config{}, onSystemd, left("0", files{hostLimit: "1024", ownLimit: "1024"}), Fail, "max_user_instances=2048"},
		"a user namespace's limit": {Config{}, onSystemd, left("1", files{ownLimit: "2"}), Fail, "sysctl -w user.max_inotify_instances=128"},
		"a kubelet that runs":      {Config{}, onSystemd, left("0", files{sockets: "0: 2 0 10000 1 1 9 /var/lib/kubelet/device-plugins/kubelet.sock\n"}), Warn, "has started"},
		"a kubelet that may run":   {Config{}, onSystemd, left("0", files{sockets: "forbidden"}), Unknown, "is not known"},
		"Docker with no kubelet":   {Config{}, docker, left("0", nil), Warn, "needs 4"},
		"Docker with a kubelet":    {Config{}, docker, left("0", files{"/path/kubelet --version": "Kubernetes v1.34.3"}), Fail, "needs 4"},
		"not root":                 {Config{}, onSystemd, left("forbidden", nil), Unknown, "as root"},
		"a rootless daemon":        {Config{}, onSystemd, files{"/proc/self/uid_map": "0 0 4294967295", "/proc/7/uid_map": "0 1000 1"}, Unknown, "another user namespace"},
	})
	onlyFiles := Evidence{Files: nodeWith(t, nil).Files}
	expectFinding(t, run(Config{}, onSystemd, onlyFiles), Inotify, Unknown, "only the node's files")
}
