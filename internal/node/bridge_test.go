package node

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// missingSocketShell starts commands that report a missing socket, and then whatever the test prints to latest.
type missingSocketShell struct {
	latest              io.Writer
	starts, disconnects int
}

type pipeProcess struct {
	io.ReadCloser
	io.Writer
}

func (pipeProcess) Wait(context.Context) (int, string, error) { return 0, "", nil }

func (s *missingSocketShell) Start(context.Context, []string) (Process, error) {
	stdout, printer := io.Pipe()
	s.latest = printer
	s.starts++
	go fmt.Fprintln(printer, Marker+"missing")
	return pipeProcess{stdout, io.Discard}, nil
}

func (s *missingSocketShell) Disconnect() { s.disconnects++ }

// connectAfter connects once, has the waiting command report state, and connects again after the pause.
func connectAfter(t *testing.T, state string, pause time.Duration) (*missingSocketShell, []dial.Outcome, error) {
	shell, paths := new(missingSocketShell), []string{"/x.sock"}
	bridge := &Bridge{Shell: shell, Settings: new(Settings), Wake: func() {}}
	defer bridge.Reset()
	if _, err := bridge.Connect(t.Context(), paths, dial.GRPC); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(shell.latest, Marker+state)
	time.Sleep(pause)
	outcomes, err := bridge.Connect(t.Context(), paths, dial.GRPC)
	return shell, outcomes, err
}

func TestAWaitingCommandServesTheNextAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shell, outcomes, err := connectAfter(t, "refused", heartbeatLimit/2)
		if err != nil || shell.starts != 1 || outcomes[0].Refusal.Message != dial.Refused("/x.sock").Message {
			t.Errorf("got %+v and %v from %d commands, want the first one's latest report", outcomes, err, shell.starts)
		}
	})
}

func TestAnOldReportOfAnOpenSocketIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shell, outcomes, err := connectAfter(t, "open", 2*heartbeatLimit)
		if err != nil || shell.starts != 2 || outcomes[0].Conn != nil {
			t.Errorf("got %+v and %v from %d commands, want a second command's report", outcomes, err, shell.starts)
		}
	})
}

func TestACommandWhoseHeartbeatStopsMeansADeadLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shell, _, err := connectAfter(t, "missing", 2*heartbeatLimit)
		if !fault.Is(err, fault.Unreachable) || shell.disconnects != 1 {
			t.Errorf("got %v after %d disconnects, want Unreachable after one", err, shell.disconnects)
		}
	})
}

func TestResetWaitsForTheGoroutineThatFollowsACommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shell := new(missingSocketShell)
		woke := false
		bridge := &Bridge{Shell: shell, Settings: new(Settings), Wake: func() {
			time.Sleep(time.Second)
			woke = true
		}}
		if _, err := bridge.Connect(t.Context(), []string{"/x.sock"}, dial.GRPC); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(shell.latest, Marker+"refused")
		bridge.Reset()
		if !woke {
			t.Error("Reset returned while the follower was running")
		}
	})
}
