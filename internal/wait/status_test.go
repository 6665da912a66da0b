package wait

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
)

func TestWhatIsNews(t *testing.T) {
	before := Status{Reason: "ServerError", Message: "try 9 of job 3fa2 failed after 900ms"}
	for name, c := range map[string]struct {
		change func(*Status)
		want   bool
	}{
		"a counter, an ID and a time": {func(s *Status) { s.Message = "try 10 of job b71c failed after 1.2s" }, false},
		"another attempt":             {func(s *Status) { s.Attempts, s.Elapsed = 2, time.Second }, false},
		"other words":                 {func(s *Status) { s.Message = "the disk is full" }, true},
		"an upgrade":                  {func(s *Status) { s.Version = "2.1.1" }, true},
		"a restart":                   {func(s *Status) { s.Restarts++ }, true},
		"a condition":                 {func(s *Status) { s.Conditions = []cri.Condition{{Type: "NetworkReady"}} }, true},
	} {
		after := before
		if c.change(&after); (stateOf(&before, &poll.Result{}) != stateOf(&after, &poll.Result{})) != c.want {
			t.Errorf("%s: being news should be %t", name, c.want)
		}
	}
}

func TestOnlyTheCommandsTextHasTheTime(t *testing.T) {
	s := Status{Endpoint: "unix:///a", Reason: "NoAnswer", Message: "silent", Hint: "wait", Elapsed: 1234 * time.Millisecond}
	for withTime, want := range map[bool]string{
		false: "container runtime at unix:///a is not ready (NoAnswer): silent; wait",
		true:  "container runtime at unix:///a is not ready (NoAnswer, after 1.2s): silent; wait",
	} {
		if got := s.Describe(withTime); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryFaultIsNotReadyAndHasAHintWithNoPlaceholder(t *testing.T) {
	for _, kind := range fault.Kinds {
		s := statusOf(&target.Target{}, &poll.Result{Result: probe.Result{}.Failed(kind, "oops")}, 0)
		if s.Ready || s.Hint == "" || strings.Contains(s.Hint, "{") {
			t.Errorf("kind %+v gives %+v", kind, s)
		}
	}
}

func TestOnlyTheCallersContextIsMatchedAsOne(t *testing.T) {
	for cause, matches := range map[error]bool{context.DeadlineExceeded: false, context.Canceled: false, fs.ErrPermission: true} {
		w := newWaiter(target.Target{}, fault.Wrapf(fault.Unreachable, cause, "oops"), nil)
		if got := errors.Is(errors.Join(w.failure().Causes...), cause); got != matches {
			t.Errorf("an attempt's %q matches: %t, want %t", cause, got, matches)
		}
	}
}
