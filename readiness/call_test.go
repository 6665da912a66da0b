package readiness

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/sysroot"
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
		opts := []Option{WithExec("node", exec), WithFailFast(time.Second)}
		c := newCall(t.Context(), []string{"/ready.sock", "/directory"}, wait.UntilReady, &preflight.Config{}, opts)
		var failure *Error
		errors.As(c.run(t.Context()), &failure)
		if ready := c.waiters[0]; failure == nil || failure.Status.Reason != "NotASocket" || !ready.status.Ready || ready.failure != nil {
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
		c := newCall(t.Context(), []string{"/a.sock", "/b.sock"}, wait.Watch, nil, []Option{WithExec("node", exec)})
		reports := 0
		c.changed = func(int, Status, []string) bool {
			synctest.Wait() // the other endpoint's first state is now waiting to be reported
			reports++
			return false
		}
		_ = c.run(t.Context())
		if reports != 1 {
			t.Errorf("got %d reports, want 1", reports)
		}
	})
}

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
		"a condition":                 {func(s *Status) { s.Conditions = []Condition{{Type: "NetworkReady"}} }, true},
	} {
		after := before
		if c.change(&after); (stateOf(&before, nil) != stateOf(&after, nil)) != c.want {
			t.Errorf("%s: being news should be %t", name, c.want)
		}
	}
}

// diagnosisConfigs resolves count endpoints, and returns the configs of those that can be diagnosed.
func diagnosisConfigs(ctx context.Context, count int, opts ...Option) (configs []diagnose.Config) {
	for _, w := range newCall(ctx, slices.Repeat([]string{"/x.sock"}, count), wait.UntilReady, nil, opts).waiters {
		if config, possible := w.diagnosisConfig(); possible {
			configs = append(configs, config)
		}
	}
	return configs
}

var onANode = WithExec("node", func(context.Context, []string, io.Writer, io.Writer) error { return io.EOF })

func TestThisMachineIsNotDiagnosedBelowAnInjectedRoot(t *testing.T) {
	ctx := sysroot.With(t.Context(), t.TempDir())
	if local, remote := diagnosisConfigs(ctx, 1), diagnosisConfigs(ctx, 1, onANode); len(local) != 0 || len(remote) != 1 {
		t.Errorf("%d local and %d remote sockets are diagnosed, want 0 and 1", len(local), len(remote))
	}
}

func TestOnlyDiagnosesOfThisMachineAreLimited(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux is diagnosed")
	}
	const endpoints, rounds = 100, 2
	allowed := func(opts ...Option) (looks int) {
		for _, config := range diagnosisConfigs(t.Context(), endpoints, opts...) {
			for range rounds {
				if config.Allowed == nil || config.Allowed() {
					looks++
				}
			}
		}
		return looks
	}
	if local, remote := allowed(), allowed(onANode); local != maxLocalDiagnoses*rounds || remote != endpoints*rounds {
		t.Errorf("%d local and %d remote looks are allowed, want %d and %d", local, remote, maxLocalDiagnoses*rounds, endpoints*rounds)
	}
}
