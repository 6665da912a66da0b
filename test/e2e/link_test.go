package e2e

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// together runs subtests that mostly sleep. t.Parallel would run only as many at once as there are cores.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var group sync.WaitGroup
	for name, test := range tests {
		group.Go(func() { t.Run(name, test) })
	}
	group.Wait()
}

func awaitConnections(t *testing.T, link *lab.Link, count int) []time.Time {
	t.Helper()
	lab.Eventually(t, func() string {
		if got := len(link.Connections()); got < count {
			return fmt.Sprintf("there have been %d connections, not %d", got, count)
		}
		return ""
	})
	return link.Connections()
}

func hasLogins(t *testing.T, link *lab.Link, want int) {
	t.Helper()
	if got := len(link.Connections()); got != want {
		t.Errorf("there were %d logins, not %d", got, want)
	}
}

// neverReported is for a wait that has ended.
func (w *waiting) neverReported(reason readiness.Reason) {
	w.t.Helper()
	for _, s := range w.seen {
		if s.Reason == reason {
			w.t.Errorf("the wait reported %s: %s", reason, s.Message)
		}
	}
}

func TestSSHLinks(t *testing.T) {
	sshd := lab.NewSSHD(t)
	sshd.ConfigureServer("MaxStartups 200\nMatch User single\nMaxSessions 1")
	sshd.AddUser("single", "--non-unique", "--uid", "0")
	sshd.Start()
	socket := lab.Containerd(t, lab.Containerd2, "").Start().Socket

	together(t, map[string]func(*testing.T){
		"frozen session":            testFrozenSession,
		"frozen with a connection":  func(t *testing.T) { testFrozenConnection(t, socket) },
		"one login":                 func(t *testing.T) { testOneLogin(t, "root") },
		"MaxSessions 1":             func(t *testing.T) { testOneSession(t, socket) },
		"hung runtime":              testHungRuntimeKeepsLogin,
		"refused logins are spaced": testRefusedLoginsAreSpaced,
		"caller's backoff":          testCallersBackoff,
		"caller's attempt timeout":  testCallersAttemptTimeout,
	})
}

// freezeSession stops the sshd process that serves the only bridge to socket.
func freezeSession(t *testing.T, socket string) {
	pid := lab.Run(t, "pgrep", "--oldest", "--full", "^perl .*"+socket)
	for lab.Run(t, "ps", "-o", "comm=", pid) != "sshd" {
		pid = lab.Run(t, "ps", "-o", "ppid=", pid)
	}
	session, err := strconv.Atoi(pid)
	lab.Must(t, err)
	lab.Must(t, syscall.Kill(session, syscall.SIGSTOP))
	t.Cleanup(func() { lab.Must(t, syscall.Kill(session, syscall.SIGKILL)) })
}

func testFrozenSession(t *testing.T) {
	containerd := lab.Containerd(t, lab.Containerd2, "")
	w := startWait(t, "ssh://alias"+containerd.Socket)
	w.reaches(readiness.ReasonSocketMissing)
	freezeSession(t, containerd.Socket)
	began := time.Now()
	containerd.Launch()
	w.endsReady()
	// Without a heartbeat it would take the bridge's idle time, which is 35 s.
	t.Log(time.Since(began))
	if time.Since(began) > 30*time.Second {
		t.Error("the frozen session was noticed late")
	}
}

func testFrozenConnection(t *testing.T, socket string) {
	own := lab.Dir(t) + "/own.sock"
	lab.Must(t, os.Symlink(socket, own))
	link := lab.NewLink(t, 0)
	var seen []readiness.Reason
	var last readiness.Status
	var frozen time.Time
	for last = range readiness.Watch(lab.Context(t), "ssh://"+link.Address+own) {
		if last.Ready && seen == nil {
			freezeSession(t, own)
			frozen = time.Now()
		}
		if !frozen.IsZero() {
			seen = append(seen, last.Reason)
		}
		if last.Ready && len(seen) > 1 {
			break
		}
	}
	t.Log(time.Since(frozen))
	if fmt.Sprint(seen) != "[Ready Unreachable Ready]" || last.Restarts != 0 {
		t.Errorf("a dead link was reported as %v, with %d restarts", seen, last.Restarts)
	}
	hasLogins(t, link, 2)
}

// testOneLogin goes through a diagnosis, a runtime that comes up, and preflight.
func testOneLogin(t *testing.T, user string) {
	link := lab.NewLink(t, 0)
	containerd := lab.Containerd(t, lab.Containerd2, "")
	wait := startCommand(t, command("-v", "--preflight", "--shared-mount", "/var/lib", "ssh://"+user+"@"+link.Address+containerd.Socket)...)
	awaitConnections(t, link, 1)
	time.Sleep(5 * time.Second)
	containerd.Launch()
	output, _ := wait()
	lab.Contains(t, output, fmt.Sprint("/proc/", containerd.PID(), "/mountinfo"))
	if user == "root" {
		hasLogins(t, link, 1)
	}
}

func testOneSession(t *testing.T, socket string) {
	link := lab.NewLink(t, 0)
	exits(t, 0, command("ssh://single@"+link.Address+socket))
	hasLogins(t, link, 1)
	testOneLogin(t, "single") // where a second command at a time logs in by itself
}

func testHungRuntimeKeepsLogin(t *testing.T) {
	link := lab.NewLink(t, 0)
	containerd := lab.Containerd(t, lab.Containerd2, "").Start()
	containerd.Pause()
	w := startWait(t, "ssh://"+link.Address+containerd.Socket)
	w.reaches(readiness.ReasonNoAnswer)
	containerd.Signal(syscall.SIGCONT)
	w.endsReady()
	hasLogins(t, link, 1)
}

func TestSSHOnASlowLink(t *testing.T) {
	lab.StartSSHD(t)
	socket := lab.Containerd(t, lab.Containerd2, "").Start().Socket
	link := lab.NewLink(t, time.Second)
	once := startCommand(t, command("--once", "ssh://"+link.Address+socket)...)
	w := startWait(t, "ssh://"+link.Address+socket)
	w.endsReady()
	w.neverReported(readiness.ReasonNoAnswer)
	if output, code := once(); code != 0 {
		t.Errorf("--once exited with %d: %s", code, output)
	}
	hasLogins(t, link, 2)
}

// Wherever in the login or the probe the time runs out, the runtime is not blamed.
func TestSSHDeadlinesOnASlowLink(t *testing.T) {
	lab.StartSSHD(t)
	socket := lab.Containerd(t, lab.Containerd2, "").Start().Socket
	endpoint := "ssh://" + lab.NewLink(t, 500*time.Millisecond).Address + socket
	var group sync.WaitGroup
	for limit := 3 * time.Second; limit < 8*time.Second; limit += 500 * time.Millisecond {
		group.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			if s, _ := readiness.Check(ctx, endpoint); strings.Contains(s.Message, "did not answer") {
				t.Errorf("with a deadline of %v: %s: %s", limit, s.Reason, s.Message)
			}
			if s, _ := readiness.Check(lab.Context(t), endpoint, readiness.WithAttemptTimeout(limit)); s.Reason == readiness.ReasonNoAnswer {
				t.Errorf("with an attempt timeout of %v: %s: %s", limit, s.Reason, s.Message)
			}
		})
	}
	group.Wait()
}

// areSpaced starts a wait that never ends, and checks the time between its first three logins.
func areSpaced(t *testing.T, link *lab.Link, endpoint string, least time.Duration, opts ...readiness.Option) {
	t.Helper()
	startWaitForAll(t, []string{endpoint}, append(opts, readiness.WithoutFailFast())...)
	logins := awaitConnections(t, link, 3)
	if gap := min(logins[1].Sub(logins[0]), logins[2].Sub(logins[1])); gap < least {
		t.Errorf("two logins were %v apart, not at least %v", gap, least)
	}
}

func testRefusedLoginsAreSpaced(t *testing.T) {
	link := lab.NewLink(t, 0)
	areSpaced(t, link, "ssh://unknown@"+link.Address, 6*time.Second, readiness.WithBackoff(time.Millisecond, time.Millisecond))
}

func testCallersBackoff(t *testing.T) {
	link := lab.HungHost(t)
	areSpaced(t, link, "ssh://"+link.Address, 3*time.Second, readiness.WithBackoff(4*time.Second, 4*time.Second), readiness.WithAttemptTimeout(2*time.Second))
}

// The login's own budget, which is 20 s, does not outlast the caller's timeout.
func testCallersAttemptTimeout(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	s, _ := readiness.Check(ctx, "ssh://"+lab.HungHost(t).Address, readiness.WithAttemptTimeout(time.Second))
	if ctx.Err() != nil || s.Reason != readiness.ReasonUnreachable {
		t.Errorf("got %+v", s)
	}
}

func TestSSHUsesTheUsersControlMaster(t *testing.T) {
	sshd := lab.StartSSHD(t)
	endpoint := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket
	sharing := "ControlMaster auto\nControlPath " + sshd.Dir + "/%C\n"
	sshd.ConfigureClient(sharing)
	master := startControlMaster(t, "alias")
	// As with a second factor, no new login can succeed.
	sshd.ConfigureClient(sharing + "IdentityFile " + sshd.Dir + "/other")
	exits(t, 0, command(endpoint))
	exits(t, 0, []string{"ssh", "-O", "check", "alias"}, "Master running")

	// The socket of a master that was killed is not mistaken for one.
	master.Stop(syscall.SIGKILL)
	sshd.ConfigureClient(sharing)
	exits(t, 0, command("--preflight", endpoint))
	if logins := sshd.Logins(); logins != 2 {
		t.Errorf("there were %d logins, not the user's and one more", logins)
	}
}
