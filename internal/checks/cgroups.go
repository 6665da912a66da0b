package checks

import "errors"

// usesCgroupV1 is also true of a hybrid node, which the kubelet treats as cgroup v1.
func usesCgroupV1(n node) (bool, error) {
	for _, marker := range []struct {
		name string
		isV1 bool
	}{{"cgroup.controllers", false}, {"cpu", true}, {"memory", true}} {
		if found, err := n.exists("/sys/fs/cgroup/" + marker.name); found || err != nil {
			return found && marker.isV1, err
		}
	}
	return false, errors.New("/sys/fs/cgroup holds neither cgroup v1 nor cgroup v2")
}

// systemdMarker is the directory by which runc and the kubelet tell that systemd is running.
const systemdMarker = "/run/systemd/system"

// runsSystemd says no only if the daemon's process is on this node. Otherwise the socket may be mounted or forwarded from another.
func runsSystemd(n node) (bool, error) {
	found, err := n.exists(systemdMarker)
	if !found && err == nil {
		_, err = n.daemonProcess()
	}
	return found, err
}
