package wait

import (
	"context"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/target"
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
		config := Config{Target: target.Options{Exec: exec, ExecNode: "node"}, FailFast: true, Grace: time.Second, Preflight: &preflight.Config{}}
		call := New([]string{"/ready.sock", "/directory"}, config, nil)
		failure := call.Run(t.Context(), nil)
		if ready := call.Outcomes()[0]; failure == nil || failure.Status.Reason != "NotASocket" || !ready.Status.Ready || ready.Failure != nil {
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
		call := New([]string{"/a.sock", "/b.sock"}, Config{Mode: Watch, Target: target.Options{Exec: exec, ExecNode: "node"}}, nil)
		reports := 0
		_ = call.Run(t.Context(), func(int, Status) bool {
			synctest.Wait() // the other endpoint's first state is now waiting to be reported
			reports++
			return false
		})
		if reports != 1 {
			t.Errorf("got %d reports, want 1", reports)
		}
	})
}
