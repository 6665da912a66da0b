package checks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// kubeletInotifyInstances is how many a kubelet holds once it runs.
const kubeletInotifyInstances = 7

var errOtherUserNamespace = errors.New("the daemon is in another user namespace")

// checkInotify opens instances, because those that other containers hold cannot be counted from inside one.
func checkInotify(_ Config, runtime facts, n node) Finding {
	free, err := freeInotifyInstances(n)
	if err != nil {
		return unreadable(fmt.Errorf("the free inotify instances cannot be counted: %w", err))
	}
	if free >= kubeletInotifyInstances {
		return Finding{Result: Pass, Message: fmt.Sprintf("root can open the %d inotify instances that a kubelet uses", kubeletInotifyInstances)}
	}
	limit, fix := inotifyLimit(n)
	finding := Finding{Result: Warn, Message: fmt.Sprintf("root has %d inotify instances left (%s)", free, limit), Hint: fix}
	needed := inotifyToStart(n)
	if free >= needed {
		finding.Message += fmt.Sprintf(", and a kubelet uses up to %d", kubeletInotifyInstances)
		return finding
	}
	running, err := kubeletIsRunning(n)
	if running {
		finding.Message += "; the kubelet has started, but other programs that watch files may fail"
		return finding
	}
	finding.Message += fmt.Sprintf(", and the kubelet needs %d to start", needed)
	// A Docker host with no kubelet may never get one.
	expectsKubelet := runtime.isCRI() || n.kubeletVersion().expected
	switch {
	case err != nil:
		finding.Result = Unknown
		finding.Message += "; whether it has started is not known: " + err.Error()
	case expectsKubelet:
		finding.Result = Fail
	}
	return finding
}

// inotifyToStart returns the fewest free instances with which the node's kubelet starts.
// The kubelet exits if its cAdvisor gets none, and the watchers that start before cAdvisor take one each.
// With kubeadm's default config, real kubelets of 1.31 and 1.34 needed 6, and one of 1.30 needed 5. The watchers race
// for the last instance, so a kubelet that was one short still started once in 80 tries on a busy machine.
func inotifyToStart(n node) int {
	const firstToWatchServingCert = 31
	needed := 3 // the volume plugins' watcher, and two for cAdvisor
	minor := n.kubeletMinor()
	if minor == 0 || minor >= firstToWatchServingCert {
		needed++
	}
	if n.Kubeadm != nil || n.hasKubeadmDropIn() {
		needed += 2 // kubeadm has it watch the client CA and the static pods
	}
	return needed
}

func freeInotifyInstances(n node) (int, error) {
	if n.unreachable != nil {
		return 0, n.unreachable
	}
	if n.Programs == nil {
		return 0, errors.New("only the node's files were given")
	}
	if err := checkSameUserNamespace(n); err != nil {
		return 0, err
	}
	return n.Programs.CountInotifyInstances(kubeletInotifyInstances)
}

// checkSameUserNamespace returns an error if our root is not the daemon's root, since each has its own instances.
func checkSameUserNamespace(n node) error {
	if n.daemon == "" {
		return nil
	}
	proc := n.withRoot("")
	// A kernel without user namespaces has neither file.
	ours, ourErr := proc.read("/proc/self/uid_map")
	daemons, daemonErr := proc.read(n.daemon + "/uid_map")
	for _, err := range []error{ourErr, daemonErr} {
		if err != nil && !isAbsent(err) {
			return err
		}
	}
	if ours != daemons {
		return errOtherUserNamespace
	}
	return nil
}

// kubeletIsRunning looks for the socket that a kubelet, k3s's included, listens on once its cAdvisor has started.
func kubeletIsRunning(n node) (bool, error) {
	sockets, err := n.withRoot("").read(cmp.Or(n.daemon, "/proc/self") + "/net/unix")
	return strings.Contains(sockets, "/device-plugins/kubelet.sock"), err
}

// inotifyLimit names the limit that is reached, and says how to raise it. The host's and the user namespace's own both apply.
func inotifyLimit(n node) (limit, fix string) {
	const roomy = 512
	read := func(name string) int {
		content, _ := n.withRoot("").read(name) // the limit only adds to the message
		return numberAt(strings.Fields(content), 0)
	}
	host := read("/proc/sys/fs/inotify/max_user_instances")
	namespace := read("/proc/sys/user/max_inotify_instances")
	limit = fmt.Sprintf("fs.inotify.max_user_instances is %d", host)
	switch {
	case host < 0: // any number might lower it
		return "the limit is fs.inotify.max_user_instances", "raise fs.inotify.max_user_instances on the host"
	case namespace >= 0 && namespace < host:
		limit += fmt.Sprintf(", and this user namespace's user.max_inotify_instances is %d", namespace)
		return limit, fmt.Sprintf("raise the user namespace's limit ({run}sysctl -w user.max_inotify_instances=%d)", host)
	}
	return limit, fmt.Sprintf("raise the limit ({run}sysctl -w fs.inotify.max_user_instances=%d), and keep it in the host's /etc/sysctl.d", max(roomy, 2*host))
}
