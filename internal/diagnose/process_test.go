package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	dockerSocket = "/run/docker.sock"
	metaDB       = "/var/lib/containerd/meta.db"
	exclusive    = "lock:\t1: FLOCK  ADVISORY  WRITE 70 00:31:13 0 EOF"
	booted       = `level=info msg="containerd successfully booted in 0.1s"`
)

var boot = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)

// stamp is a file's time, as stat prints it, at a second after the boot.
func stamp(second int) string {
	return boot.Add(time.Duration(second) * time.Second).Format("2006-01-02 15:04:05.000000000 -0700")
}

func statLine(pid int, name, state string, parent, started int) string {
	return fmt.Sprintf("%d (%s) %s %d%s %d00%s 9", pid, name, state, parent, strings.Repeat(" 0", 17), started, strings.Repeat(" 0", 29))
}

// proc is a sleeping process with an empty config. A later fact replaces an earlier one.
func proc(pid int, name string, parent, started int, facts ...string) string {
	facts = append([]string{"stat " + statLine(pid, name, "S", parent, started), "arg " + name}, facts...)
	return section(fmt.Sprint("process ", pid), facts...) + section(fmt.Sprint("config ", pid))
}

// bareNode is the script's output on a node without systemd, which started at second 100, at second 1000.
func bareNode(socket string, sections ...string) string {
	return section("socket "+socket) + section("clock 1000.00", statLine(9, "sh", "S", 1, 1000), stamp(1000), statLine(1, "init", "S", 0, 100)) +
		strings.Join(sections, "") + section("all-daemons") + section("installed", "containerd", "dockerd") + section("no-systemd")
}

type bareCase struct {
	trouble Trouble
	output  string
	// cause is the whole cause, and hint is how the hint begins.
	cause, hint string
}

func runBareCases(t *testing.T, cases map[string]bareCase) {
	t.Helper()
	for name, c := range cases {
		d := c.trouble.Diagnose(c.output)
		if d.Cause != c.cause || !strings.HasPrefix(d.Hint, c.hint) || c.hint == "" && d.Hint != "" {
			t.Errorf("%s:\nwant %q, %q\n got %q, %q", name, c.cause, c.hint, d.Cause, d.Hint)
		}
		if d.Dead || strings.Contains(d.Hint, "systemctl") {
			t.Errorf("%s: without systemd, got %+v", name, d)
		}
	}
}

func TestALiveProcess(t *testing.T) {
	const absent, present = "absent " + containerdSocket, "present " + containerdSocket
	const listens, notAnswering = "listens here " + containerdSocket, "containerd (PID 60) is running but does not answer"
	missing, silent, failing := Trouble{Symptom: Missing}, Trouble{Symptom: Silent}, Trouble{Symptom: Failing}
	daemon := func(started int, facts ...string) string { return proc(60, "containerd", 1, started, facts...) }
	log := func(written int, lines ...string) string {
		return section("log 60 /job.out", append([]string{stamp(written)}, lines...)...)
	}
	oldRun := func(second int) string {
		return `time="` + boot.Add(time.Duration(second)*time.Second).Format(time.RFC3339) + `" level=fatal msg=broken`
	}
	warning := func(second, message string) string {
		return fmt.Sprintf(`time="2026-01-02T03:00:%sZ" level=warning msg=%q`, second, message)
	}
	renamed := "directory " + stamp(200) + "|" + stamp(900) + "|/old"
	const newRun = `level=info msg="starting containerd"`
	runBareCases(t, map[string]bareCase{
		"young": {
			missing, bareNode(absent, daemon(990), log(991, "level=info msg=loading")),
			"containerd (PID 60) is starting; its last log line is: loading", "allow more time, or read its log (tail -n 100 /job.out)",
		},
		"long up": {silent, bareNode(present, daemon(200, listens)), notAnswering + ", over a minute after its start", "read its log"},
		"young, but past its start": {
			silent, bareNode(present, daemon(990, listens), log(991, booted)),
			notAnswering + "; its last log line is: containerd successfully booted in Ns", "read its log (tail -n 100 /job.out); if it stays stuck, restart it",
		},
		"young, but it has logged a panic": {
			missing, bareNode(absent, daemon(990), log(991, "panic: invalid page")), "containerd (PID 60) is starting; it logged: panic: invalid page", "read its log",
		},
		"a warning of several lines": {
			missing, bareNode(absent, daemon(990), log(991, warning("01.0", "earlier"), warning("02.01", "slowing down"), warning("02.02", "use a flag"))),
			"containerd (PID 60) is starting; its last log line is: slowing down | use a flag", "allow",
		},
		"warnings with no time": {
			missing, bareNode(absent, daemon(990), log(991, "level=warning msg=earlier", "level=warning msg=last")),
			"containerd (PID 60) is starting; its last log line is: last", "allow",
		},
		"a log from before it started": {missing, bareNode(absent, daemon(990), log(900, "panic: old")), "containerd (PID 60) is starting", "allow"},
		"a log through tee": {
			missing, bareNode(absent, daemon(990, "pipe 2 - pipe:[5]"), proc(61, "tee", 1, 990, "pipe 0 r pipe:[5]"), section("log 61 /a b", stamp(995), "hello")),
			"containerd (PID 60) is starting; its last log line is: hello", "allow more time, or read its log (tail -n 100 '/a b')",
		},
		"a restart loop": {
			missing, bareNode(absent, daemon(999), log(999, oldRun(994), newRun)), "containerd was started again after it exited: broken", "read its log",
		},
		"a failure of long ago": {
			missing, bareNode(absent, daemon(999), log(999, oldRun(500), newRun)), "containerd (PID 60) is starting; its last log line is: starting containerd", "allow",
		},
		"without root": {
			missing, bareNode(absent, daemon(990, "denied")), "containerd (PID 60) is starting; its open files and its log cannot be seen without root", "allow",
		},
		"stopped": {
			silent, bareNode(present, daemon(990, listens, "stat "+statLine(60, "containerd", "T", 1, 990))),
			notAnswering + ": it is stopped by a signal", "let it continue (kill -CONT 60)",
		},
		"frozen": {
			silent, bareNode(present, daemon(990, listens, "frozen /sys/fs/cgroup/x/cgroup.events")),
			notAnswering + ": its cgroup /sys/fs/cgroup/x is frozen", "thaw it (echo 0 >/sys/fs/cgroup/x/cgroup.freeze)",
		},
		"locked out": {
			missing, bareNode(absent, daemon(990, "file 3 r 1:2 same "+metaDB), proc(70, "backup", 1, 5, "file 3 r 1:2 same /mnt/meta.db", exclusive)),
			"containerd (PID 60) is starting: it is waiting for the lock on " + metaDB + ", which is held by backup (PID 70)", "let the holder finish, or end it (kill 70)",
		},
		"a lock on another file of that name": {
			missing, bareNode(absent, daemon(990, "file 3 r 1:2 same "+metaDB), proc(70, "backup", 1, 5, "file 3 r 1:3 same "+metaDB, exclusive)),
			"containerd (PID 60) is starting", "allow",
		},
		"a shared POSIX lock": {
			missing, bareNode(absent, daemon(990, "file 3 r 1:2 same /db"), proc(70, "podman", 1, 5, "file 3 r 1:2 same /db", "lock:\t1: POSIX ADVISORY READ")),
			"containerd (PID 60) is starting", "allow",
		},
		"a lock that it has inherited": {
			missing, bareNode(absent, daemon(990, "file 3 r 1:2 same /l", exclusive), proc(70, "flock", 1, 5, "file 3 r 1:2 same /l", exclusive)),
			"containerd (PID 60) is starting", "allow",
		},
		"stuck on a disk": {silent, bareNode(present, daemon(990, listens, "waits rpc_wait")), notAnswering + ": it is blocked in the kernel, in rpc_wait", "check the disks"},
		"a child that hangs": {
			silent, bareNode(present, daemon(990, listens, "pipe 9 r pipe:[5]"), proc(61, "modprobe", 60, 991, "arg overlay", "pipe 1 - pipe:[5]")),
			notAnswering + ": its child modprobe (PID 61) has not ended: modprobe overlay", "find out",
		},
		"a child that has just begun":       {silent, bareNode(present, daemon(990, listens, "pipe 9 r pipe:[5]"), proc(61, "modprobe", 60, 1000, "pipe 1 - pipe:[5]")), notAnswering, "allow"},
		"a child that it does not wait for": {failing, bareNode(present, daemon(200, listens), proc(61, "10-plugin", 60, 201)), "", ""},
		"its socket was made after the probe": {
			Trouble{Symptom: Refusing}, bareNode(present+"\nmade "+stamp(1000), daemon(990, listens)), "containerd (PID 60) is starting", "allow",
		},
		"a container's daemon has the same path": {silent, bareNode(present, daemon(990, "other-root", "listens hidden "+containerdSocket)), "", ""},
		"a daemon for another socket":            {silent, bareNode(present, daemon(990, "arg -a", "arg /run/other.sock")), "", ""},
		"a daemon out of sight, long up":         {silent, bareNode(present + "\nmade " + stamp(200)), "", "it has had its socket for over a minute"},
		"a daemon out of sight, and its log":     {silent, bareNode(present+"\nmade "+stamp(990), section("log named out", stamp(995), "loading")), "the log out says: loading", ""},
		"a config that was written before the socket": {
			failing, bareNode(present+"\nmade "+stamp(301), daemon(200, listens), section("config 60", "@ "+stamp(300)+" /c.toml")), "", "",
		},
		"a config that was changed since": {
			failing, bareNode(present+"\nmade "+stamp(201), daemon(200, listens), section("config 60", "@ "+stamp(300)+" /c.toml")),
			"containerd (PID 60) is out of date: its config /c.toml was changed after it started", "restart it",
		},
		"a moved data directory": {
			Trouble{Symptom: Failing, Message: "stat /data/x: no such file or directory"}, bareNode(present, daemon(200, listens, renamed)),
			"containerd (PID 60) is running: its data directory was moved to /old after it started", "move it back",
		},
		"a directory whose mode was changed": {
			Trouble{Symptom: Failing, Message: "stat /old/x: no such file or directory"}, bareNode(present, daemon(200, listens, renamed)), "", "",
		},
		"a renamed executable": {
			Trouble{Symptom: Mismatch}, bareNode(present, daemon(200, listens, "exe same /bin/c.old", "program "+stamp(900)+"|/bin/containerd")),
			"containerd (PID 60) is out of date: it runs /bin/c.old, but /bin/containerd has been put in its place since", "restart it",
		},
		"an old namesake in its PATH": {
			Trouble{Symptom: Mismatch}, bareNode(present, daemon(200, listens, "exe same /opt/containerd", "program "+stamp(100)+"|/bin/containerd")),
			"containerd (PID 60) runs the /opt/containerd that is on disk, so a restart will not help", "install the shim",
		},
		"a forwarder": {
			silent, bareNode(present, proc(70, "socat", 1, 990, listens), daemon(995)), "socat (PID 70) is running but does not answer", "allow",
		},
		"k3s's containerd, which hides its arguments": {
			missing, bareNode(absent, proc(50, "k3s-server", 1, 990, "arg /bin/k3s server"), proc(60, "containerd", 50, 995)),
			"containerd is not running", "start containerd",
		},
		"an error that the probe has not seen": {
			failing, bareNode(present, daemon(200, listens), log(999, "level=error msg=oops")), "containerd (PID 60) logged: oops", "",
		},
		"an error that the probe has seen": {
			Trouble{Symptom: Failing, Message: "no pod: oops"}, bareNode(present, daemon(200, listens), log(999, "level=error msg=oops")), "", "",
		},
		"a replaced executable is not why it is silent": {
			silent, bareNode(present, daemon(990, listens, "exe replaced /bin/containerd (deleted)")), notAnswering, "allow",
		},
		"cri-dockerd's dockerd is gone": {
			failing, bareNode("present /run/cri-dockerd.sock", proc(60, "cri-dockerd", 1, 200), section("related present "+dockerSocket)),
			"cri-dockerd depends on Docker, and dockerd is not running", "start Docker (dockerd &)",
		},
		"dockerd was given a containerd that is not there": {
			silent, bareNode("present "+dockerSocket, proc(60, "dockerd", 1, 990, "arg --containerd=/x.sock"), section("related absent /x.sock")),
			"Docker depends on containerd, and its socket /x.sock does not exist", "start containerd",
		},
		"only listed, for want of time": {missing, bareNode(absent, section("process 60", "stat "+statLine(60, "containerd", "S", 1, 990))), "", ""},
		"a k3s that uses another runtime": {
			missing, bareNode("absent "+k3sSocket, proc(50, "k3s-server", 1, 990, "arg k3s server --docker"), section("log usual "+k3sLog, stamp(999), "panic: x")), "", "",
		},
		"a config that cannot be read": {
			missing, bareNode(absent, section("process 60", "stat "+statLine(60, "containerd", "S", 1, 990)), section("unreadable-config 60")),
			"containerd (PID 60) is running, but its config cannot be read, so it may be for another socket", "read its log",
		},
		"cri-dockerd's Docker is mounted from elsewhere": {
			failing, bareNode("present /run/cri-dockerd.sock", proc(60, "cri-dockerd", 1, 200), section("related present "+dockerSocket, "1 1 0:1 /x /run/docker.sock rw")), "", "",
		},
	})
}

func TestADaemonThatIsGone(t *testing.T) {
	const absent, died = "absent " + dockerSocket, "failed to start daemon: no iptables"
	const notRunning, quoted = "dockerd is not running", "dockerd is not running, and the log /var/log/docker.log says: " + died
	missing, refusing := Trouble{Symptom: Missing}, Trouble{Symptom: Refusing}
	usual := func(written int, line string) string {
		return section("log usual /var/log/docker.log", stamp(written), line)
	}
	pidFile := func(name string) string {
		return section("pid-file 7 /var/run/docker.pid", "Name:\t"+name, "State:\tS", "Tgid:\t7")
	}
	runBareCases(t, map[string]bareCase{
		"a fresh log":                 {missing, bareNode(absent, usual(990, died)), quoted, "read its log (tail -n 100 /var/log/docker.log)"},
		"an old log":                  {missing, bareNode(absent, usual(500, died)), notRunning, "start Docker"},
		"a log as old as the wait":    {Trouble{Lasted: 500 * time.Second}, bareNode(absent, usual(500, died)), quoted, "read"},
		"a log of an earlier boot":    {Trouble{Lasted: time.Hour}, bareNode(absent, usual(50, died)), notRunning, "start Docker"},
		"the run that left a socket":  {refusing, bareNode("present "+dockerSocket+"\nmade "+stamp(499), usual(500, died)), quoted, "read"},
		"a run before that one":       {refusing, bareNode("present "+dockerSocket+"\nmade "+stamp(995), usual(990, died)), notRunning, "start Docker"},
		"another runtime's log":       {missing, bareNode("absent "+containerdSocket, usual(990, died)), "containerd is not running", "start containerd"},
		"a usual log, another socket": {missing, bareNode("absent /tmp/x/docker.sock", usual(990, died)), "", ""},
		"a mounted socket":            {missing, bareNode("absent " + containerdSocket + "\n1 1 0:1 /x /run/containerd rw"), "", ""},
		"a socket that was made during the wait": {
			Trouble{Symptom: Refusing, Lasted: 10 * time.Second}, bareNode("present " + dockerSocket + "\nmade " + stamp(995)),
			notRunning + ": it was started, made its socket, and has exited", "read its output and fix the cause, then start Docker",
		},
		"a service that ends when it is idle": {
			Trouble{LogFile: "out"}, bareNode("absent /run/podman/podman.sock", section("log named out", stamp(999), "level=info msg=listening")),
			"podman is not running, and the log out ends, with no error, at: listening",
			"read its log (tail -n 100 out), and start it again if it has ended; it exits when idle, unless you turn that off (podman system service --time 0)",
		},
		"a named log": {
			Trouble{LogFile: "out"}, bareNode("absent /tmp/x.sock", section("log named out", stamp(999), "FATA[0000] no disk")), "the log out says: no disk", "read",
		},
		"a named log that is missing": {Trouble{LogFile: "out"}, bareNode(absent, section("named-log does not exist")), notRunning + "; the log out does not exist", "start"},
		"our own lines in the log":    {missing, bareNode(absent, usual(990, "Error: x\nruntimewait: failed")), notRunning + ", and the log /var/log/docker.log says: Error: x", "read"},
		"a log that the limit has cut": {
			missing, bareNode(absent, usual(990, "ssword=hunter2 error"+strings.Repeat(" x", maxLogFile/2))), notRunning, "start",
		},
		"a stale pid file": {
			missing, bareNode(absent, pidFile("sleep")),
			notRunning + ", and the pid file /var/run/docker.pid is stale: PID 7 is now sleep, which dockerd takes for a live dockerd", "remove that file",
		},
		"a stale pid file, and another error": {missing, bareNode(absent, pidFile("sleep"), usual(990, died)), quoted, "read"},
		"a zombie": {
			missing, bareNode(absent, proc(60, "dockerd", 1, 990, "stat "+statLine(60, "dockerd", "Z", 1, 990))), "dockerd (PID 60) was killed by signal 9", "read",
		},
		"a port, which may be a tunnel's": {refusing, bareNode("absent tcp://127.0.0.1:2375", usual(990, died), pidFile("sleep")), "", ""},
		"a port, and a dockerd without one": {
			refusing, bareNode("absent tcp://127.0.0.1:2375", proc(60, "dockerd", 1, 990, "listens here "+dockerSocket)), "", "if you meant dockerd (PID 60), name /run/docker.sock",
		},
		"only on TCP": {
			missing, bareNode(absent, proc(60, "dockerd", 1, 990, "arg -H", "arg tcp://0.0.0.0:2375")),
			"dockerd (PID 60) listens on tcp://0.0.0.0:2375, and not on /run/docker.sock", "name that endpoint",
		},
	})
	cutShort, _, _ := strings.Cut(bareNode(absent), section("all-daemons"))
	if d := missing.Diagnose(cutShort + section("installed", "dockerd") + section("no-systemd")); d.Cause != "" {
		t.Errorf("without a full list of daemons, got %+v", d)
	}
}

func TestAUnitIsNotDeadWhileADaemonMayRunOutsideIt(t *testing.T) {
	failed := fakeNode{units: containerd(isFailed)}
	if d := diagnoseFor(strings.Replace(failed.String(), section("all-daemons"), "", 1), Missing); d.Dead || d.Unit == "" {
		t.Errorf("without a full list of daemons, got %+v", d)
	}
	failed.facts = proc(70, "containerd-1.7", 1, 990, "listens gone "+containerdSocket)
	if d := diagnoseFor(failed.String(), Missing); d.Dead {
		t.Errorf("with a daemon under another name, got %+v", d)
	}
}
