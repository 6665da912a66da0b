package diagnose

import (
	"strings"
	"testing"
)

func inContainer(output string) string {
	return strings.Replace(output, "all-daemons machine", "all-daemons namespace", 1)
}

func TestAMountedSocketsDaemonIsNotStartedHere(t *testing.T) {
	const directory, unseen = "\n1 1 0:1 /containerd /run/containerd rw", "no containerd for this socket can be seen from here"
	const elsewhere = "allow more time, or start containerd where it runs"
	cases := map[string]bareCase{
		"its directory": {Trouble{}, inContainer(bareNode(absentSocket + directory)), unseen + ", and /run/containerd is a mount", elsewhere},
		"the socket": {
			Trouble{Symptom: Refusing}, inContainer(bareNode(presentSocket + "\n1 1 0:1 /c.sock " + containerdSocket + " rw")),
			unseen + ", and " + containerdSocket + " is a mount", elsewhere,
		},
		"one of several": {
			Trouble{}, inContainer(bareNode("absent "+crioSocket, section("socket "+absentSocket+directory))), unseen + ", and /run/containerd is a mount", elsewhere,
		},
	}
	runBareCases(t, cases)
	for name, c := range cases {
		if hint := c.trouble.Diagnose(c.output).Hint; strings.Contains(hint, "{") {
			t.Errorf("%s: the hint has a command: %s", name, hint)
		}
	}
	if d := diagnoseFor(inContainer(bareNode(absentSocket+"\n1 1 0:1 / /run rw")), Missing); !strings.Contains(d.Hint, "{run}containerd &") {
		t.Errorf("with a /run of its own, got %+v", d)
	}
}

func TestAChangedConfigNeedsARestartOnlyOfADaemonThatHasServed(t *testing.T) {
	const only = "containerd (PID 60) is running, but listens only on /run/old.sock"
	node := func(line string) string {
		return bareNode(absentSocket, daemonSince(990, "listens here /run/old.sock"), section("config 60", "@ "+stamp(992)+" /c.toml"), output(999, line))
	}
	runBareCases(t, map[string]bareCase{
		"it is starting": {Trouble{}, node(begins), only, "allow more time"},
		"it has served":  {Trouble{}, node(booted), only + ": its config /c.toml was changed after it started", "restart it"},
	})
}

func TestADependencyDoesNotReplaceTheFixOfADaemonThatAnswers(t *testing.T) {
	node := bareNode("present /run/cri-dockerd.sock", proc(60, "cri-dockerd", 1, 200), section("related present "+dockerSocket))
	if d := diagnoseFor(inContainer(node), Failing); d.Cause != "" || d.Hint != "" {
		t.Errorf("dockerd may be out of sight, but got %+v", d)
	}
	if d := diagnoseFor(node, Failing); !strings.HasPrefix(d.Hint, "start Docker") || !strings.HasSuffix(d.Hint, "{usual}") {
		t.Errorf("dockerd is gone, and got %+v", d)
	}
}

func TestAnUndatedFailureCountsOnlyAfterARestart(t *testing.T) {
	node := bareNode(absentSocket, daemonSince(999), output(999, "containerd: bad TOML", stamped(999, begins)))
	runBareCases(t, map[string]bareCase{
		"a slow start": {Trouble{}, node, notYetListening, "allow more time"},
		"a crash loop": {Trouble{SawRestart: true}, node, "the daemon exited, and the log /job.out says: containerd: bad TOML", "read its log"},
	})
}

func TestTheExitErrorInASharedLog(t *testing.T) {
	const startingUp, mkdir = `level=info msg="Starting up"`, "mkdir /var/lib/docker: not a directory"
	const glibc = "/usr/local/bin/containerd: /lib64/libc.so.6: version 'GLIBC_2.34' not found"
	const library, badJSON = "crio: error while loading shared libraries: libgpgme.so.11", "unable to configure the Docker daemon: bad JSON"
	const k3s, klog = `level=info msg="Starting k3s v1"`, "F0102 03:04:05.678901    4321 server.go:12] no port"
	for name, c := range map[string]struct {
		path  string
		lines []string
		want  string
	}{
		"the daemon's path":          {"out", []string{begins, glibc}, glibc},
		"the daemon's name":          {"out", []string{library}, library},
		"a file's error":             {"out", []string{startingUp, mkdir}, mkdir},
		"a supervisor's klog":        {"out", []string{k3s, klog}, "no port"},
		"the same, without a start":  {"/var/log/k3s.log", []string{"level=info msg=waiting", klog}, "no port"},
		"a supervisor, after klog":   {"/var/log/k3s.log", []string{"I" + klog[1:], "level=fatal msg=broken"}, "broken"},
		"another program's klog":     {"out", []string{begins, klog}, "starting containerd"},
		"a script goes on":           {"out", []string{startingUp, mkdir, "dockerd failed to start", "giving up: failed"}, mkdir},
		"the same, with no level":    {"out", []string{badJSON, "Error: Docker did not come up"}, badJSON},
		"two runs, with no level":    {"out", []string{mkdir, badJSON}, badJSON},
		"two runs of k0s, no levels": {"out", []string{"Error: old", "Error: new"}, "Error: new"},
	} {
		if got := (logFile{path: c.path, lines: c.lines}).pick().text; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnOlderPIDFileInAContainer(t *testing.T) {
	const unseen = "no dockerd for this socket can be seen from here"
	node := inContainer(bareNode("absent "+dockerSocket, section("pid-file 7 /var/run/docker.pid", stamp(500), "7", statLine(7, "sleep", "S", 1, 900))))
	runBareCases(t, map[string]bareCase{
		"dockerd is installed": {Trouble{}, node, unseen + "; the pid file /var/run/docker.pid has PID 7, which is now sleep in this PID namespace", "allow more time"},
		"it is a sidecar's":    {Trouble{}, node + section("installed"), unseen, "allow more time"},
	})
}
