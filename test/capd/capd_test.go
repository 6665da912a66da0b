package capd

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestWaitForNode(t *testing.T) {
	var logged strings.Builder
	log := funcr.New(func(_, line string) { logged.WriteString(line + "\n") }, funcr.Options{})

	// No pod can start yet, since CAPD preloads its images after this wait.
	noImage := readinesstest.Behavior{SandboxError: `failed to get sandbox image "pause": not found`}
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{Name: "worker", BootFor: 200 * time.Millisecond, Runtime: noImage})
	t.Setenv("DOCKER_HOST", node.DockerHost())
	if err := waitForNode(t.Context(), log, "worker"); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(logged.String(), `"reason"="Ready"`) {
		t.Errorf("the log does not have the change to ready:\n%s", &logged)
	}
}

func TestWaitForNodeEndsByItselfWithTheCause(t *testing.T) {
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{Name: "worker", Runtime: readinesstest.Behavior{InitFor: time.Hour}})
	t.Setenv("DOCKER_HOST", node.DockerHost())
	err := waitForNode(t.Context(), logr.Discard(), "worker")
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), string(readiness.ReasonInitializing)) {
		t.Errorf("a runtime that never finishes starting gives %v", err)
	}
}

type fakeRuntime struct{ node *readinesstest.Node }

func (r fakeRuntime) ExecContainer(ctx context.Context, _ string, config *ExecContainerInput, command string, args ...string) error {
	return r.node.Exec(ctx, append([]string{command}, args...), config.OutputBuffer, config.ErrorBuffer)
}

func TestProveAPodStarts(t *testing.T) {
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{Runtime: readinesstest.Behavior{StartAfter: 200 * time.Millisecond}})
	if err := proveAPodStarts(t.Context(), fakeRuntime{node}, "worker"); err != nil {
		t.Fatal(err)
	}

	node.Runtime().Set(readinesstest.Behavior{SandboxError: "mkdir /run/containerd/x: no space left on device"})
	err := proveAPodStarts(t.Context(), fakeRuntime{node}, "worker")
	if failure := new(readiness.Error); !errors.As(err, &failure) || failure.Status.Reason != readiness.ReasonSandboxFailed {
		t.Errorf("a node that cannot start a pod gives %v", err)
	}
}
