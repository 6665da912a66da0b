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

// The settings of kubeadm's kubelet that each cost an inotify instance, and those of a kubelet without them.
const (
	kubeadmWatches = `authentication: {webhook: {enabled: false}, x509: {clientCAFile: /var/lib/kubelet/pki/kubelet.crt}}
staticPodPath: /etc/kubernetes/manifests
`
	noWatches = "authentication: {webhook: {enabled: false}}\n"
)

// startKubelet runs a real kubelet until it has started, or has died for want of an instance.
func (ns userNamespace) startKubelet(watches string) (kubelet *lab.Daemon, started bool) {
	k := lab.NewDaemon(ns.t, "kubelet")
	lab.Must(ns.t, os.MkdirAll("/etc/kubernetes/manifests", 0o755))
	lab.WriteFile(ns.t, k.Dir+"/config.yaml", kubeletInContainer+watches+fmt.Sprintf(`cgroupsPerQOS: false
enforceNodeAllocatable: []
featureGates: {KubeletInUserNamespace: true}
authorization: {mode: AlwaysAllow}
volumePluginDir: %s/plugins
containerRuntimeEndpoint: %s
`, k.Dir, ns.Endpoint()))
	shield := lab.Checkout() + "/test/runtimes/node/usr/local/bin/shield-sysctls"
	k.Argv = slices.Concat([]string{"unshare", "--mount", "sh", "-ec", `sh "$0"; exec "$@"`, shield},
		ns.enter("unshare", "--mount", lab.Cached("kubernetes/env/bin/kubelet"), "--config", k.Dir+"/config.yaml"))
	k.Launch()
	lab.Eventually(ns.t, func() string {
		started = strings.Contains(lab.Run(ns.t, "cat", "/proc/net/unix"), "device-plugins/kubelet.sock")
		died := strings.Contains(lab.Run(ns.t, "cat", k.Dir+"/log"), `"Failed to start cAdvisor" err="inotify_init: too many open files"`)
		if !started && !died {
			return "the kubelet has neither started nor died"
		}
		return ""
	})
	return k, started
}

// expectKubeletToDie allows for a race: cAdvisor now and then gets its instance before the serving certificate's watcher does.
func (ns userNamespace) expectKubeletToDie(watches string) {
	ns.t.Helper()
	const tries = 4
	for range tries {
		kubelet, started := ns.startKubelet(watches)
		kubelet.Stop(syscall.SIGKILL)
		if !started {
			return
		}
	}
	ns.t.Fatalf("the kubelet started %d times in a row, though the check says that it cannot", tries)
}

func TestInotifyAgainstAKubelet(t *testing.T) {
	defer os.RemoveAll("/var/lib/kubelet")
	ns := startInUserNamespace(t)
	check := command("--preflight", "--json", ns.Socket)
	exits(t, 0, check, "the daemon is in another user namespace")

	config := lab.Dir(t) + "/kubeadm.yaml"
	lab.WriteFile(t, config, "apiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n")
	for _, kubelet := range []struct {
		watches string
		check   []string
		needs   int
	}{
		{noWatches, ns.enter(check...), 4},
		{kubeadmWatches, ns.enter(command("--preflight", "--json", "--skip", "cgroup-driver", "--kubeadm-config", config, ns.Socket)...), 6},
	} {
		tooFew := kubelet.needs - 1
		ns.leave(tooFew)
		exits(t, 3, kubelet.check, fmt.Sprintf("root has %d inotify instances left", tooFew), "fs.inotify.max_user_instances")
		perl := ns.enter("perl", lab.Checkout()+"/internal/node/inotify.pl", "7")
		if got := lab.Run(t, perl...); got != fmt.Sprint(tooFew) {
			t.Errorf("the script for remote nodes counted %s instances, not %d", got, tooFew)
		}
		ns.expectKubeletToDie(kubelet.watches)

		ns.leave(7)
		exits(t, 0, kubelet.check, "root can open the 7")
		ns.leave(kubelet.needs)
		exits(t, 0, kubelet.check, fmt.Sprintf("root has %d inotify instances left", kubelet.needs))
		running, started := ns.startKubelet(kubelet.watches)
		if !started {
			t.Fatalf("the kubelet died with %d instances left", kubelet.needs)
		}
		exits(t, 0, kubelet.check, "the kubelet has started")
		running.Stop(syscall.SIGKILL)
	}
}
