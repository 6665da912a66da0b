package lab

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// ForeignNodeImage is the image, such as kindest/node, that replaces ours in the kubeadm tests. It is usually empty.
func ForeignNodeImage() string { return os.Getenv("RUNTIMEWAIT_NODE_IMAGE") }

// StartKubeadmEngine is StartEngine, unless there is a ForeignNodeImage. That one is run as kind would.
func StartKubeadmEngine(t testing.TB) *Engine {
	if ForeignNodeImage() != "" {
		return startWithForeignImage(t)
	}
	return StartEngine(t)
}

// StartClusterEngine is StartKubeadmEngine with a node that also has a kubelet unit, kubectl and the control plane's images.
// The test fails if it changes a sysctl that a kubelet sets.
func StartClusterEngine(t testing.TB) *Engine {
	prepareForKubelet(t)
	if ForeignNodeImage() != "" {
		return startWithForeignImage(t)
	}
	return startWithRootfs(t, Dockerd(t), "cluster_node")
}

func startWithForeignImage(t testing.TB) *Engine {
	e := startEngine(t, networkedDockerd(t), ForeignNodeImage(), "--network", "kind", "--privileged")
	Run(t, e.Docker("load", "--input", Cached("node_image/image.tar"))...)
	Run(t, e.Docker("network", "create", "kind")...)
	if _, code := Try(e.Docker("run", "--rm", "--privileged", "--network", "none", "--entrypoint", "true", e.image)...); code != 0 {
		e.flags = []string{"--network", "kind", "--cap-add", "SYS_ADMIN", "--cap-add", "NET_ADMIN"}
	}
	return e
}

// networkedDockerd can make bridge networks with DNS, inside the lab's network namespace.
func networkedDockerd(t testing.TB) *Daemon {
	d := Dockerd(t, "--iptables=true")
	d.Env = []string{
		"PATH=" + Cached("iptables/bin") + ":" + os.Getenv("PATH"),
		"LD_LIBRARY_PATH=" + Cached("iptables/lib"), "XTABLES_LIBDIR=" + Cached("iptables/lib/xtables"),
	}
	// A bridge outlives its dockerd.
	t.Cleanup(func() { Try(d.Docker("network", "prune", "--force")...) })
	return d
}

// kubeletSysctls are under /proc/sys. No namespace separates them from the machine's.
var kubeletSysctls = []string{
	"kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "vm/panic_on_oom", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

func prepareForKubelet(t testing.TB) {
	t.Helper()
	if controllers, err := os.ReadFile("/sys/fs/cgroup/cgroup.controllers"); err == nil && !slices.Contains(strings.Fields(string(controllers)), "memory") {
		stop := t.Skip
		if os.Getenv("CI") != "" {
			stop = t.Fatal
		}
		stop("a kubelet needs cgroup controllers, which cgroup v2 gives the lab only if the tests start in the root cgroup: echo $$ >/sys/fs/cgroup/cgroup.procs")
	}
	for _, name := range kubeletSysctls {
		before := Run(t, "cat", "/proc/sys/"+name)
		t.Cleanup(func() {
			if after := Run(t, "cat", "/proc/sys/"+name); after != before {
				t.Errorf("the machine's sysctl %s changed from %s to %s", name, before, after)
			}
		})
	}
}

// ShieldSysctls hides the machine's sysctls from a booted node, and ends the test unless that worked. Call it before
// a kubelet starts. Our own image has shielded them at boot, but a foreign one has not.
func (n *Node) ShieldSysctls() {
	n.t.Helper()
	if ForeignNodeImage() != "" {
		n.Sh(Run(n.t, "cat", Checkout()+"/test/runtimes/node/usr/local/bin/shield-sysctls"))
	}
	for _, name := range kubeletSysctls {
		if fsType := n.Sh("stat --file-system --format %T /proc/sys/" + name); fsType != "tmpfs" {
			n.t.Fatalf("a kubelet could change the machine's sysctl %s, which the node has on %s", name, fsType)
		}
	}
}
