package verdict

import (
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

func TestByCause(t *testing.T) {
	for _, c := range []struct {
		a, aSays, b, bSays string
		same               bool
	}{
		{"unix:///a b/x.sock", "/a b/x.sock does not exist", "./y", "./y does not exist", true},
		{"unix:///run/a/x.sock", "the directory /run/a has mode 0700", "unix:///run/b/x.sock", "the directory /run/b has mode 0700", true},
		{"ssh://me@n1:22", "me@n1: port 22 refused", "ssh://you@n2:23", "you@n2: port 23 refused", true},
		{"tcp://n1:2375", "dial 10.0.0.1:2375: refused", "tcp://n2:2375", "dial 10.0.0.20:2375: refused", true},
		{"tcp://[::1]:2375", "::1 refused", "tcp://[fe80::2]:2375", "fe80::2 refused", true},
		{"ssh://n1", "restarting (restart count 3) for 1.2s", "ssh://n2", "restarting (restart count 14) for 900ms", true},
		{"container://n1", "it exited with code 1", "container://n2", "it exited with code 137", false},
		{"ssh://n1", "containerd 1.6.20 is broken", "ssh://n2", "containerd 2.0.1 is broken", false},
		{"ssh://n1", "no space left", "ssh://n2", "bad config", false},
	} {
		groups := ByCause([]Verdict{{Endpoint: c.a, Message: c.aSays}, {Endpoint: c.b, Message: c.bSays}})
		if (len(groups) == 1) != c.same || groups[0].Message != c.aSays {
			t.Errorf("%q and %q are %d groups, the first %+v", c.aSays, c.bSays, len(groups), groups[0])
		}
	}
}

func TestSummaryIsOneLineThatNamesEveryEndpoint(t *testing.T) {
	got := Summary([]Verdict{
		{Endpoint: "./a", Reason: "SocketMissing", Message: "./a does not exist", Hint: "start it"},
		{Endpoint: "./b", Reason: "NoAnswer", Message: "it is silent.", Hint: "wait"},
		{Endpoint: "./c", Reason: "SocketMissing", Message: "./c does not exist", Hint: "start it"},
	})
	const want = "./a does not exist. The container runtime at ./a is not ready (SocketMissing). Fix: start it. The same goes for ./c. " +
		"Also, it is silent. The container runtime at ./b is not ready (NoAnswer). Fix: wait"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestACommandInAHintIsCompleteOrAbsent(t *testing.T) {
	for _, c := range []struct {
		name string
		kind *fault.Kind
		end  string
	}{
		{"container://worker/run/x.sock", fault.ContainerStarting, "its log (docker logs worker)"},
		{"ssh://me@n1:2222?sudo", fault.SSHMasterSilent, "(ssh -O stop -p 2222 me@n1), and log in again (ssh -p 2222 me@n1)"},
		{"ssh://n1", fault.SSHConfig, "works (ssh n1)"},
		{"container://worker", fault.SSHMasterSilent, "no more sessions, and log in again"},
	} {
		subject := Subject{Name: c.name}
		if hint := subject.Of(&probe.Result{Fault: fault.Newf(c.kind, "oops")}).Hint; !strings.HasSuffix(hint, c.end) {
			t.Errorf("%s: %q does not end in %q", c.name, hint, c.end)
		}
	}
}
