//go:build unix

package readiness_test

import (
	"context"
	"io"
	"slices"
	"testing"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// preflightWithoutContainerd checks a Docker that has lost its containerd. The wait ends as soon as a diagnosis begins.
func preflightWithoutContainerd(t *testing.T, config preflight.Config) (diagnosed bool, err error) {
	ctx, cancel := context.WithCancel(patient(t))
	defer cancel()
	n := readinesstest.StartNode(t, nodeBehavior{API: readiness.Docker})
	exec := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		switch {
		case slices.Contains(argv, node.ServiceScript):
			cancel()
			return context.Canceled
		case slices.Contains(argv, "info"):
			_, err := io.WriteString(stdout, `{"ServerVersion": "28.5.2", "CgroupDriver": "systemd", "ContainerdCommit": {"ID": "N/A"}}`)
			return err
		}
		return n.Exec(ctx, argv, stdout, stderr)
	}
	_, err = runPreflight(ctx, "auto", config, readiness.WithExec("node", exec), unhurried)
	return ctx.Err() != nil, err
}

func TestAFailedCheckStandsIfTheWaitEndsDuringItsDiagnosis(t *testing.T) {
	t.Parallel()
	diagnosed, err := preflightWithoutContainerd(t, preflight.Config{})
	fails(t, err, readiness.ReasonPreflightFailed, "cannot reach its containerd")
	if !diagnosed {
		t.Error("there was no diagnosis")
	}
}

func TestASkippedCheckIsNotDiagnosed(t *testing.T) {
	t.Parallel()
	diagnosed, err := preflightWithoutContainerd(t, preflight.Config{Skip: []preflight.Check{preflight.Responsive}})
	if diagnosed || err != nil {
		t.Errorf("diagnosed is %t, and the error is %v", diagnosed, err)
	}
}
