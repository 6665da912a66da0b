package call

import (
	"context"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

func TestGivingUpOnOneEndpointLeavesAnotherReadyDuringItsChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exec := func(ctx context.Context, argv []string, stdout, _ io.Writer) error {
			output := `{"status": {"conditions": [{"type": "RuntimeReady", "status": true}]}}`
			switch {
			case slices.Contains(argv, node.FilesScript):
				<-ctx.Done()
			case slices.Contains(argv, "/directory"):
				output = node.Marker + "directory\n"
			}
			_, err := io.WriteString(stdout, output)
			return err
		}
		grace := time.Second
		config := Config{Loop: wait.Config{FailFast: &grace}, Target: target.Options{Exec: exec, ExecNode: "node"}, Preflight: &preflight.Config{}}
		outcomes, failure := Run(t.Context(), []string{"/ready.sock", "/directory"}, config)
		if ready := outcomes[0]; failure == nil || failure.Status.Reason != "NotASocket" || !ready.Status.Ready || ready.Failure != nil {
			t.Errorf("the call ended with %+v, and the ready endpoint with %+v", failure, ready)
		}
	})
}

func TestNothingIsReportedOnceTheCallerHasSaidStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exec := func(_ context.Context, _ []string, stdout, _ io.Writer) error {
			_, err := io.WriteString(stdout, node.Marker+"missing\n")
			return err
		}
		config := Config{Loop: wait.Config{Mode: wait.Watch}, Target: target.Options{Exec: exec, ExecNode: "node"}}
		reports := 0
		config.Changed = func(int, Status) bool {
			synctest.Wait() // the other endpoint's first state is now waiting to be reported
			reports++
			return false
		}
		Run(t.Context(), []string{"/a.sock", "/b.sock"}, config)
		if reports != 1 {
			t.Errorf("got %d reports, want 1", reports)
		}
	})
}

func TestWhatIsNews(t *testing.T) {
	before := Status{Verdict: verdict.Verdict{Reason: "ServerError", Message: "try 9 of job 3fa2 failed after 900ms"}}
	for name, c := range map[string]struct {
		change func(*Status)
		want   bool
	}{
		"a counter, an ID and a time": {func(s *Status) { s.Message = "try 10 of job b71c failed after 1.2s" }, false},
		"another attempt":             {func(s *Status) { s.Attempts, s.Elapsed = 2, time.Second }, false},
		"other words":                 {func(s *Status) { s.Message = "the disk is full" }, true},
		"an upgrade":                  {func(s *Status) { s.Version = "2.1.1" }, true},
		"a restart":                   {func(s *Status) { s.Restarts++ }, true},
		"a condition":                 {func(s *Status) { s.Conditions = []probe.Condition{{Type: "NetworkReady"}} }, true},
	} {
		after := before
		if c.change(&after); (stateOf(&before, nil) != stateOf(&after, nil)) != c.want {
			t.Errorf("%s: being news should be %t", name, c.want)
		}
	}
}
