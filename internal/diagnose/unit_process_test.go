package diagnose

import (
	"slices"
	"strings"
	"testing"
)

// These tests are of nodes on which systemd and a live process both have something to say.

const (
	inContainerdUnit = "cgroup /system.slice/containerd.service"
	listensOnDefault = "listens here " + containerdSocket
)

func TestALiveDaemonIsHopelessOnlyAsARunOfALoop(t *testing.T) {
	inLoop := func(started int) []string {
		return containerd(isStarting, "NRestarts=5 MainPID=60", at("ExecMainStart", started))
	}
	daemon := func(started int) string { return proc(60, "containerd", 1, started, inContainerdUnit) }
	tenthOfASecond := section("journal system containerd.service",
		"[  999.000000] node "+starts, "[  998.100000] node "+fails, "[  998.000000] node "+starts)

	for name, c := range map[string]struct {
		node    fakeNode
		looping bool
	}{
		"it has just begun":              {fakeNode{units: inLoop(999), facts: daemon(999)}, true},
		"it has outlived the run before": {fakeNode{units: inLoop(999), facts: daemon(999), logs: tenthOfASecond}, false},
		"it is left from an earlier run": {fakeNode{units: containerd(isBetween, "NRestarts=5 MainPID=0"), facts: daemon(990)}, false},
		"its unit has failed":            {fakeNode{units: containerd(isFailed, "MainPID=0"), facts: daemon(999)}, false},
	} {
		if d := diagnoseFor(c.node.String(), Missing); d.Dead || d.looping != c.looping || d.Unit == "" {
			t.Errorf("%s: want looping=%t and not dead, got %+v", name, c.looping, d)
		}
	}
}

func TestAUnitAndItsProcess(t *testing.T) {
	serving := fakeNode{
		sockets: []string{"present " + containerdSocket}, units: containerd(isRunning), facts: proc(60, "containerd", 1, 900, inContainerdUnit, listensOnDefault),
		logs: journal("containerd.service", starts, says+`level=error msg="cannot pull app"`),
	}
	for name, c := range map[string]struct {
		node    fakeNode
		trouble Trouble
		cause   string
	}{
		"an error in its log is not added to its answer": {serving, Trouble{Symptom: Failing}, ""},
		"a simple service is slow, and the caller is not root": {
			fakeNode{units: containerd("ActiveState=active Type=simple", at("ExecMainStart", 970)), facts: proc(60, "containerd", 1, 970, inContainerdUnit, "denied")},
			Trouble{Symptom: Missing}, "containerd.service is running; its sockets and open files cannot be seen without root",
		},
		"a supervisor's socket is gone": {
			fakeNode{
				sockets: []string{"absent " + k3sSocket}, units: []string{shown("k3s.service", isRunning, "MainPID=60")},
				facts: proc(60, "k3s", 1, 900, "arg server"),
			},
			Trouble{Symptom: Missing}, "k3s.service is running, but its socket " + k3sSocket + " is gone",
		},
		"a dependency starts, and its files cannot be seen": {
			fakeNode{
				sockets: []string{"present " + dockerSocket}, units: slices.Concat(containerd(isStarting), []string{shown("docker.service", isStarting)}),
				facts: section("related present "+containerdSocket) + proc(60, "containerd", 1, 990, inContainerdUnit, "denied"),
			},
			Trouble{Symptom: Silent}, "Docker depends on containerd, and containerd.service is starting",
		},
		"the journal can be read, but not the files": {
			fakeNode{
				units: containerd(isStarting), facts: proc(60, "containerd", 1, 990, inContainerdUnit, "denied"),
				logs: journal("containerd.service", starts, says+"level=warning msg=loading"),
			},
			Trouble{Symptom: Missing}, "containerd.service is starting; its last log line is: loading; its sockets and open files cannot be seen without root",
		},
	} {
		if d := c.trouble.Diagnose(c.node.String()); d.Cause != c.cause {
			t.Errorf("%s: want %q, got %+v", name, c.cause, d)
		}
	}
}

func TestARootlessDaemonIsNotTheSystemUnits(t *testing.T) {
	node := fakeNode{
		sockets: []string{"absent /run/own.sock"}, units: containerd(isStopped),
		facts: proc(60, "containerd", 1, 900, "cgroup /user.slice/user-1000.slice/user@1000.service/app.slice/containerd.service", "listens gone /run/own.sock"),
	}
	d := diagnoseFor(node.String(), Missing)
	if d.Unit != "" || !strings.HasPrefix(d.Cause, "containerd (PID 60) is running") || strings.Contains(d.Hint, "systemctl restart") {
		t.Errorf("want the process and no unit, got %+v", d)
	}
}
