package readinesstest

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/readiness"
)

const startLimit = 10 * time.Second

// SkipIfAbsent is for tests that need a real runtime. It skips the test when there is none, and
// fails it when there is one that is broken or is not ready within 10 s.
//
// A runtime is absent when its socket does not exist. For "auto" it must also be that no setting
// names one, and that no containerd, crio, cri-dockerd or dockerd of the wanted API is in PATH.
// For container:// it is absent when the engine is, by the same rule.
func SkipIfAbsent(t testing.TB, endpoint string, opts ...readiness.Option) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startLimit)
	defer cancel()
	status, err := readiness.Check(ctx, endpoint, append(slices.Clone(opts), readiness.WithStableFor(0))...)
	hasNoEngine := errors.Is(err, target.ErrNoEngine) && !isInstalled(readiness.Docker)
	if isAbsent(status) || hasNoEngine {
		t.Skipf("no container runtime: %s", status.Message)
		return
	}
	if ctx.Err() == nil {
		err = readiness.WaitForRuntime(ctx, endpoint, opts...)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func isAbsent(status readiness.Status) bool {
	if status.Reason != readiness.ReasonSocketMissing || status.Source != discover.WellKnown {
		return status.Reason == readiness.ReasonSocketMissing && status.Source == ""
	}
	return !isInstalled(status.API)
}

func isInstalled(api readiness.API) bool {
	return slices.ContainsFunc(runtimes.All, func(r runtimes.Entry) bool {
		if r.Process == "" || r.OnDemand || r.Supervisor || !r.Serves(string(api)) {
			return false
		}
		_, err := exec.LookPath(r.Process)
		return err == nil
	})
}
