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
