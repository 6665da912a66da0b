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
		strings.Join(sections, "") + section("all-daemons machine") + section("installed", "containerd", "dockerd") + section("no-systemd")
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
		if strings.Count(d.Hint, "(") != strings.Count(d.Hint, "({run")+strings.Count(d.Hint, "(PID ") {
			t.Errorf("%s: a command does not say where it runs: %s", name, d.Hint)
		}
		if d.Dead || strings.Contains(d.Hint, "systemctl") {
			t.Errorf("%s: without systemd, got %+v", name, d)
		}
	}
}

// stamped is a line as containerd writes it, at a second after the boot.
func stamped(second int, rest string) string {
	return `time="` + boot.Add(time.Duration(second)*time.Second+time.Microsecond).Format(time.RFC3339Nano) + `" ` + rest
}

const (
	begins          = `level=info msg="starting containerd"`
	absentSocket    = "absent " + containerdSocket
	presentSocket   = "present " + containerdSocket
	notYetListening = "containerd (PID 60) is running, but is not listening on this socket"
)

func daemonSince(started int, facts ...string) string {
	return proc(60, "containerd", 1, started, facts...)
}

func output(written int, lines ...string) string {
	return section("log 60 /job.out", append([]string{stamp(written)}, lines...)...)
}

func TestADaemonThatDoesNotAnswer(t *testing.T) {
	const listens, notAnswering = listensOnDefault, "containerd (PID 60) is running but does not answer"
	const readLog = "read its log ({run}tail -n 100 /job.out)"
	missing, silent := Trouble{Symptom: Missing}, Trouble{Symptom: Silent, SymptomLasted: longSilence}
	warning := func(second, message string) string {
		return fmt.Sprintf(`time="2026-01-02T03:16:%sZ" level=warning msg=%q`, second, message)
	}
	young := func(lines ...string) string { return bareNode(absentSocket, daemonSince(990), output(999, lines...)) }
	runBareCases(t, map[string]bareCase{
		"young":   {missing, young("level=info msg=loading"), notYetListening, "allow more time, or " + readLog},
		"long up": {silent, bareNode(presentSocket, daemonSince(200, listens)), notAnswering + ", over a minute after its start", "read its log"},
		"young, but past its start": {
			silent, bareNode(presentSocket, daemonSince(990, listens), output(991, booted)),
			notAnswering, readLog + "; if it stays stuck, restart it: end it ({run}kill 60)",
		},
		"silent only for an attempt or two, as on a busy machine": {
			Trouble{Symptom: Silent, Lasted: time.Minute, SymptomLasted: 4 * time.Second}, bareNode(presentSocket, daemonSince(990, listens), output(991, booted)),
			notAnswering, "allow more time, or " + readLog,
		},
		"only an earlier run got past its start": {
			silent, bareNode(presentSocket, daemonSince(990, listens), output(999, stamped(500, booted), "+ containerd")), notAnswering, "allow",
		},
		"young, but it has logged a panic": {missing, young("panic: invalid page"), notYetListening + "; it logged: panic: invalid page", "read its log"},
		"a warning of several lines": {
			missing, young(warning("31.1", "earlier"), warning("32.01", "slowing down"), warning("32.02", "use a flag")),
			notYetListening + "; its last log line is: slowing down | use a flag", "allow",
		},
		"warnings with no time":        {missing, young("level=warning msg=earlier", "level=warning msg=last"), notYetListening + "; its last log line is: last", "allow"},
		"a log from before it started": {missing, bareNode(absentSocket, daemonSince(990), output(900, "panic: old")), notYetListening, "allow"},
		"a script shares its log": {
			missing, young(stamped(991, begins), "+ runtimewait --fail-on-dead-service --key=x", "failed to fetch x: error", "curl: (7) Failed"), notYetListening, "allow",
		},
		"crictl shares its log": {missing, young(stamped(991, begins), `time="2026-01-02T03:16:35Z" level=fatal msg="no pod"`), notYetListening, "allow"},
		"a restart loop": {
			missing, young(stamped(985, "level=fatal msg=broken"), begins), "the daemon exited, and the log /job.out says: broken", "read its log",
		},
		"a failure of long ago": {missing, young(stamped(500, "level=fatal msg=broken"), stamped(991, begins)), notYetListening, "allow"},
		"without root": {
			missing, bareNode(absentSocket, daemonSince(990, "denied")), "containerd (PID 60) is running; its sockets and open files cannot be seen without root", "allow",
		},
		"on another socket, with a warning": {
			missing, bareNode(absentSocket, daemonSince(990, "listens here /run/old.sock"), output(999, "level=warning msg=hm")),
			"containerd (PID 60) is running, but listens only on /run/old.sock; its last log line is: hm", "allow",
		},
		"stopped": {
			silent, bareNode(presentSocket, daemonSince(990, listens, "stat "+statLine(60, "containerd", "T", 1, 990))),
			notAnswering + ": it is stopped by a signal", "let it continue ({run}kill -CONT 60)",
		},
		"frozen": {
			silent, bareNode(presentSocket, daemonSince(990, listens, "frozen /sys/fs/cgroup/x/cgroup.events")),
			notAnswering + ": its cgroup /sys/fs/cgroup/x is frozen", "thaw it ({run}echo 0 >/sys/fs/cgroup/x/cgroup.freeze)",
		},
		"locked out": {
			missing, bareNode(absentSocket, daemonSince(990, "locked-out "+metaDB, "holder 70 backup")),
			notYetListening + ": it is waiting for the lock on " + metaDB + ", which is held by backup (PID 70)", "let that program finish",
		},
		"its socket was made after the probe": {
			Trouble{Symptom: Refusing, Age: 6 * time.Second}, bareNode(presentSocket+"\nmade "+stamp(995), daemonSince(990, listens)), "containerd (PID 60) is running", "allow",
		},
		"it has just replaced an earlier run's socket": {
			Trouble{Symptom: Refusing}, bareNode(presentSocket+"\nmade "+stamp(500), daemonSince(999, listens)), "containerd (PID 60) is running", "allow",
		},
		"its socket was replaced": {
			Trouble{Symptom: Refusing}, bareNode(presentSocket+"\nmade "+stamp(995), daemonSince(990, listens)),
			"containerd (PID 60) is running, but its socket " + containerdSocket + " was replaced by one that nothing listens on", "restart it",
		},
		"a container's daemon has the same path": {silent, bareNode(presentSocket, daemonSince(990, "other-root", "listens hidden "+containerdSocket)), "", ""},
		"a daemon for another socket":            {silent, bareNode(presentSocket, daemonSince(990, "arg -a", "arg /run/other.sock")), "", ""},
		"a daemon out of sight, long up":         {silent, bareNode(presentSocket + "\nmade " + stamp(200)), "", "it has had its socket for over a minute"},
		"a daemon out of sight, and its log": {
			silent, bareNode(presentSocket+"\nmade "+stamp(990), section("log named out", stamp(995), "level=warning msg=slow")), "the log out says: slow", "{usual}",
		},
		"a forwarder": {
			silent, bareNode(presentSocket, proc(70, "socat", 1, 990, listens), daemonSince(995)), "socat (PID 70) is running but does not answer", "allow",
		},
		"k3s's containerd, which hides its arguments": {
			missing, bareNode(absentSocket, proc(50, "k3s-server", 1, 990, "arg /bin/k3s server"), proc(60, "containerd", 50, 995)),
			"no containerd for this socket is running", "start containerd",
		},
		"a replaced executable is not why it is silent": {
			silent, bareNode(presentSocket, daemonSince(990, listens, "lost-exe replaced /bin/containerd (deleted)")), notAnswering, "allow",
		},
		"dockerd was given a containerd that is not there": {
			silent, bareNode("present "+dockerSocket, proc(60, "dockerd", 1, 990, "arg --containerd=/x.sock"), section("related absent /x.sock")),
			"Docker depends on containerd, and its socket /x.sock does not exist", "start containerd",
		},
		"only listed, for want of time": {missing, bareNode(absentSocket, section("process 60", "stat "+statLine(60, "containerd", "S", 1, 990))), "", ""},
		"a k3s that uses another runtime": {
			missing, bareNode("absent "+k3sSocket, proc(50, "k3s-server", 1, 990, "arg k3s server --docker"), section("log usual "+k3sLog, stamp(999), "panic: x")), "", "",
		},
		"a config that cannot be read": {
			missing, bareNode(absentSocket, section("process 60", "stat "+statLine(60, "containerd", "S", 1, 990)), section("unreadable-config 60")),
			"containerd (PID 60) is running, but its config cannot be read, so it may be for another socket", "allow more time",
		},
	})
}

func TestADaemonThatAnswers(t *testing.T) {
	const listens, name = listensOnDefault, "containerd (PID 60): "
	failing, explained := Trouble{Symptom: Failing}, Trouble{Symptom: Explained}
	changedConfig := section("config 60", "@ "+stamp(300)+" /c.toml")
	hidden := bareNode(presentSocket, daemonSince(200, listens, "lost-database gone "+metaDB))
	lockedOut := bareNode(presentSocket, daemonSince(200, listens, "locked-out "+metaDB, "holder 70 backup"))
	withoutDocker := bareNode("present /run/cri-dockerd.sock", proc(60, "cri-dockerd", 1, 200), section("related present "+dockerSocket))
	cases := map[string]bareCase{
		"a config that was written before the socket": {explained, bareNode(presentSocket+"\nmade "+stamp(301), daemonSince(200, listens), changedConfig), "", ""},
		"a config that was changed since": {
			explained, bareNode(presentSocket+"\nmade "+stamp(201), daemonSince(200, listens), changedConfig), name + "its config /c.toml was changed after it started", "",
		},
		"a replaced executable": {
			explained, bareNode(presentSocket, daemonSince(200, listens, "lost-exe replaced /bin/c (deleted)")), name + "its executable /bin/c was replaced after it started", "",
		},
		"a hidden data directory":      {failing, hidden, name + "its database " + metaDB + " was hidden by a mount after it started", "{usual}; if that does not help, restart it"},
		"no restart while it starts":   {Trouble{Symptom: Initializing}, hidden, "", ""},
		"a lock, and a known fix":      {explained, lockedOut, "", ""},
		"an error in its log":          {failing, bareNode(presentSocket, daemonSince(200, listens), output(999, "level=error msg=oops")), "", ""},
		"the run before it had failed": {explained, bareNode(presentSocket, daemonSince(999, listens), output(999, "level=fatal msg=old", begins)), "", ""},
		"it hangs on some requests": {
			Trouble{Symptom: PartlySilent}, bareNode(presentSocket, daemonSince(990, listens)), "containerd (PID 60) answers other requests", "{log}; if it stays stuck, restart it",
		},
		"cri-dockerd's dockerd is gone": {failing, withoutDocker, "cri-dockerd depends on Docker, and no dockerd for this socket is running", "start Docker"},
		"the same, and a known fix":     {explained, withoutDocker, "", ""},
		"cri-dockerd's Docker is mounted from elsewhere": {
			failing, bareNode("present /run/cri-dockerd.sock", proc(60, "cri-dockerd", 1, 200), section("related present "+dockerSocket, "1 1 0:1 /x /run/docker.sock rw")), "", "",
		},
	}
	runBareCases(t, cases)
	for name, c := range cases {
		if !c.trouble.Diagnose(c.output).FollowsAnswer {
			t.Errorf("%s: the cause would come before the daemon's answer", name)
		}
	}
}

func TestADaemonThatIsGone(t *testing.T) {
	const absent, died = "absent " + dockerSocket, "failed to start daemon: no iptables"
	const says, notRunning = "the log /var/log/docker.log says: ", "no dockerd for this socket is running"
	const exited, asks = "dockerd exited, and " + says, "failed to start daemon, ensure docker is not running or delete /var/run/docker.pid"
	const isSleep = "; the pid file /var/run/docker.pid has PID 7, which is now sleep"
	missing, refusing := Trouble{Symptom: Missing}, Trouble{Symptom: Refusing}
	usual := func(written int, lines ...string) string {
		return section("log usual /var/log/docker.log", append([]string{stamp(written)}, lines...)...)
	}
	pidFile := func(written int, name, state string) string {
		return section("pid-file 7 /var/run/docker.pid", stamp(written), "7", statLine(7, name, state, 1, 900))
	}
	const unseen, outOfSight = "no dockerd for this socket can be seen from here", "allow more time if it runs out of sight"
	onTCP := proc(60, "dockerd", 1, 990, "arg -H", "arg tcp://0.0.0.0:2375", "port 2375")
	runBareCases(t, map[string]bareCase{
		"a fresh log":                 {missing, bareNode(absent, usual(990, died)), exited + died, "read its log ({run}tail -n 100 /var/log/docker.log)"},
		"an old log":                  {missing, bareNode(absent, usual(500, died)), notRunning, "start Docker"},
		"a log as old as the wait":    {Trouble{Lasted: 500 * time.Second}, bareNode(absent, usual(500, died)), exited + died, "read"},
		"a log of an earlier boot":    {Trouble{Lasted: time.Hour}, bareNode(absent, usual(50, died)), notRunning, "start Docker"},
		"the run that left a socket":  {refusing, bareNode("present "+dockerSocket+"\nmade "+stamp(499), usual(500, died)), exited + died, "read"},
		"a run before that one":       {refusing, bareNode("present "+dockerSocket+"\nmade "+stamp(995), usual(990, died)), notRunning, "start Docker"},
		"between two runs of a loop":  {Trouble{Symptom: Restarting}, bareNode("present "+dockerSocket+"\nmade "+stamp(990), usual(990, died)), exited + died, "read"},
		"another runtime's log":       {missing, bareNode(absentSocket, usual(990, died)), "no containerd for this socket is running", "start containerd"},
		"a usual log, another socket": {missing, bareNode("absent /tmp/x/docker.sock", usual(990, died)), "", ""},
		"an exit error with no level": {missing, bareNode(absent, usual(990, "unable to configure: bad JSON", "+ sleep 1")), says + "unable to configure: bad JSON", "read"},
		"an error that it outlived":   {missing, bareNode(absent, usual(990, `level=error msg="pull failed"`)), notRunning, "start Docker"},
		"other programs' errors": {
			missing, bareNode(absent, usual(990, "+ x --fail", "mount: permission denied", "failed to connect to the API at unix:///var/run/docker.sock: no such file")),
			notRunning, "start Docker",
		},
		"an old run's error in a log that a script goes on with": {
			missing, bareNode(absent, usual(990, stamped(200, `level=info msg="Starting up"`), died, "+ sleep 1")), notRunning, "start Docker",
		},
		"k0s": {
			missing, bareNode("absent /run/k0s/containerd.sock", section("log usual /var/log/k0sworker.err", stamp(999), "Error: invalid token")),
			"the log /var/log/k0sworker.err says: Error: invalid token", "read",
		},
		"a named log": {
			Trouble{LogFile: "out"}, bareNode("absent /tmp/x.sock", section("log named out", stamp(999), "FATA[0000] no disk")), "the daemon exited, and the log out says: no disk", "read",
		},
		"a named log with no error": {
			Trouble{LogFile: "out"}, bareNode("absent /tmp/x.sock", section("log named out", stamp(999), "level=info msg=bye")), "no cause was recognized in the log out", "",
		},
		"a named log that is missing": {Trouble{LogFile: "out"}, bareNode(absent, section("named-log does not exist")), notRunning + "; the log out does not exist", "start"},
		"a log that the limit has cut": {
			missing, bareNode(absent, usual(990, "ssword=hunter2 error: "+strings.Repeat(" x", maxLogFile/2))), notRunning, "start",
		},
		"it asks for its pid file to go": {missing, bareNode(absent, pidFile(950, "sleep", "S"), usual(990, asks)), exited + asks + isSleep, "remove that file ({run}rm /var/run/docker.pid)"},
		"it asks, but a dockerd is live": {missing, bareNode(absent, pidFile(950, "dockerd", "S"), usual(990, asks)), exited + asks, "read"},
		"an older pid file":              {missing, bareNode(absent, pidFile(500, "sleep", "S")), notRunning + isSleep, "start Docker"},
		"the failed run's own pid file":  {missing, bareNode(absent, pidFile(950, "dockerd", "Z"), usual(990, died+" for dockerd")), exited + died + " for dockerd", "read"},
		"hidden processes":               {missing, strings.Replace(bareNode(absent), section("all-daemons machine"), "", 1), unseen, outOfSight},
		"a zombie": {
			missing, bareNode(absent, proc(60, "dockerd", 1, 990, "stat "+statLine(60, "dockerd", "Z", 1, 990))), "dockerd (PID 60) was killed by signal 9", "read",
		},
		"a port, which may be a tunnel's": {refusing, bareNode("absent tcp://127.0.0.1:2375", usual(990, died)), "", ""},
		"a port, and a dockerd without one": {
			refusing, bareNode("absent tcp://127.0.0.1:2375", proc(60, "dockerd", 1, 990, "listens here "+dockerSocket)), "", "if you meant dockerd (PID 60), which listens on /run/docker.sock",
		},
		"a dockerd on systemd's socket, seen without root":                   {missing, bareNode(absent, proc(60, "dockerd", 1, 990, "arg -H", "arg fd://", "denied")), "", ""},
		"a dockerd with other files, which may share the socket's directory": {missing, bareNode(absent, proc(60, "dockerd", 1, 990, "other-root")), unseen, outOfSight},
		"a daemon for this socket, below a mount": {
			Trouble{Symptom: Refusing, LogFile: "/job.out"}, bareNode("present /var/lib/x.sock\n1 1 0:1 /x /var/lib rw", daemonSince(999, "arg -a /var/lib/x.sock"), output(999, begins)),
			"no cause was recognized in the log /job.out", "",
		},
		"only on TCP": {missing, bareNode(absent, onTCP), "dockerd (PID 60) listens on tcp://0.0.0.0:2375, and not /run/docker.sock", "name that endpoint"},
		"only on TCP, and a second one has failed": {
			missing, bareNode(absent, onTCP, usual(990, died)), "dockerd (PID 60) listens on tcp://0.0.0.0:2375, and not /run/docker.sock; " + exited + died, "read",
		},
		"only Docker is up, and CRI is needed": {
			missing, bareNode(absentSocket, section("socket absent "+crioSocket), onTCP), "Docker is running, and is not a CRI runtime", "start containerd, CRI-O, or cri-dockerd",
		},
	})
}

func TestAUnitIsNotDeadWhileADaemonMayRunOutsideIt(t *testing.T) {
	failed := fakeNode{units: containerd(isFailed)}
	if d := diagnoseFor(strings.Replace(failed.String(), section("all-daemons machine"), "", 1), Missing); d.Dead || d.Unit == "" {
		t.Errorf("without a full list of daemons, got %+v", d)
	}
	failed.facts = proc(70, "containerd-1.7", 1, 990, "listens gone "+containerdSocket)
	if d := diagnoseFor(failed.String(), Missing); d.Dead {
		t.Errorf("with a daemon under another name, got %+v", d)
	}
}
