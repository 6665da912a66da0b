package capd

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestWaitForNode(t *testing.T) {
	var logged strings.Builder
	log := funcr.New(func(_, line string) { logged.WriteString(line + "\n") }, funcr.Options{})

	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{Name: "worker", BootFor: time.Second})
	t.Setenv("DOCKER_HOST", node.DockerHost())
	if err := waitForNode(t.Context(), log, "worker"); err != nil {
		t.Fatal(err)
	}

	if !strings.Contains(logged.String(), `"reason"="Ready"`) {
		t.Errorf("the log does not have the change to ready:\n%s", &logged)
	}
}

type fakeRuntime struct{ node *readinesstest.Node }

func (r fakeRuntime) ExecContainer(ctx context.Context, _ string, config *ExecContainerInput, command string, args ...string) error {
	return r.node.Exec(ctx, append([]string{command}, args...), config.OutputBuffer, config.ErrorBuffer)
}

func TestWaitThroughExec(t *testing.T) {
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{Runtime: readinesstest.Behavior{StartAfter: 200 * time.Millisecond}})
	if err := waitThroughExec(t.Context(), fakeRuntime{node}, "worker"); err != nil {
		t.Fatal(err)
	}

	node.Runtime().Set(readinesstest.Behavior{SandboxError: "mkdir /run/containerd/x: no space left on device"})
	err := waitThroughExec(t.Context(), fakeRuntime{node}, "worker")
	if failure := new(readiness.Error); !errors.As(err, &failure) || failure.Status.Reason != readiness.ReasonSandboxFailed {
		t.Errorf("a node that cannot start a pod gives %v", err)
	}
}
