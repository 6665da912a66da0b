package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

// userNamespace is a containerd's, in which a test may lower the inotify limit without touching the machine's.
type userNamespace struct {
	*lab.Daemon
	t *testing.T
}

func startInUserNamespace(t *testing.T) userNamespace {
	d := lab.Containerd(t, lab.Containerd1, criTable+"\ndisable_apparmor = true\ncontainerd.snapshotter = \"native\"")
	d.Argv = append([]string{"unshare", "--user", "--map-root-user"}, d.Argv...)
	ns := userNamespace{d.Start(), t}
	if mapping := strings.Fields(lab.Run(t, ns.enter("cat", "/proc/self/uid_map")...)); mapping[2] != "1" {
		t.Fatalf("the map %q may be the machine's own user namespace", mapping)
	}
	return ns
}

func (ns userNamespace) enter(argv ...string) []string {
	return append([]string{"nsenter", "--target", fmt.Sprint(ns.PID()), "--user"}, argv...)
}

// leave lets the namespace open that many instances besides containerd's own.
func (ns userNamespace) leave(free int) {
	held := strings.Count(lab.Run(ns.t, "ls", "-l", fmt.Sprintf("/proc/%d/fd", ns.PID())), "inotify")
	lab.Run(ns.t, ns.enter("sh", "-ec", fmt.Sprintf("echo %d >/proc/sys/user/max_inotify_instances", held+free))...)
}

// kubelet returns a real kubelet that is not started. It watches the same kinds of file as kubeadm's.
func (ns userNamespace) kubelet() *lab.Daemon {
	k := lab.NewDaemon(ns.t, "kubelet")
	lab.Must(ns.t, os.Mkdir(k.Dir+"/manifests", 0o755))
	lab.WriteFile(ns.t, k.Dir+"/config.yaml", kubeletInContainer+fmt.Sprintf(`cgroupsPerQOS: false
enforceNodeAllocatable: []
featureGates: {KubeletInUserNamespace: true}
authentication: {webhook: {enabled: false}, x509: {clientCAFile: /var/lib/kubelet/pki/kubelet.crt}}
authorization: {mode: AlwaysAllow}
staticPodPath: %[1]s/manifests
volumePluginDir: %[1]s/plugins
containerRuntimeEndpoint: %[2]s
`, k.Dir, ns.Endpoint()))
	shield := lab.Checkout() + "/test/runtimes/node/usr/local/bin/shield-sysctls"
	k.Argv = slices.Concat([]string{"unshare", "--mount", "sh", "-ec", `sh "$0"; exec "$@"`, shield},
		ns.enter("unshare", "--mount", lab.Cached("kubernetes/env/bin/kubelet"), "--config", k.Dir+"/config.yaml"))
	return k
}

func TestInotifyAgainstAKubelet(t *testing.T) {
	defer os.RemoveAll("/var/lib/kubelet")
	ns := startInUserNamespace(t)
	check := command("--preflight", "--json", ns.Socket)
	exits(t, 0, check, "the daemon is in another user namespace")

	ns.leave(5)
	exits(t, 3, ns.enter(check...), "root has 5 inotify instances left", "fs.inotify.max_user_instances")
	perl := ns.enter("perl", lab.Checkout()+"/internal/node/inotify.pl", "7")
	if got := lab.Run(t, perl...); got != "5" {
		t.Errorf("the script for remote nodes counted %s instances, not 5", got)
	}
	exits(t, 1, ns.kubelet().Argv, "inotify_init: too many open files")

	ns.leave(6)
	exits(t, 0, ns.enter(check...), "root has 6 inotify instances left")
	ns.leave(7)
	exits(t, 0, ns.enter(check...), "root can open the 7")
	kubelet := ns.kubelet()
	kubelet.Launch()
	lab.Eventually(t, func() string {
		if !strings.Contains(lab.Run(t, "cat", "/proc/net/unix"), "device-plugins/kubelet.sock") {
			return "the kubelet has not started"
		}
		return ""
	})
	exits(t, 0, ns.enter(check...), "the kubelet has started")
	kubelet.Stop(syscall.SIGKILL)
}
