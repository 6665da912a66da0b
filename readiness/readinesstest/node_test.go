package readinesstest_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestANodeWithAFailedUnit(t *testing.T) {
	const line = `cannot read "config.toml"`
	for unit, behavior := range map[string]readinesstest.NodeBehavior{
		"containerd.service": {},
		"docker.service":     {API: readiness.Docker},
		"crio.service":       {API: readiness.CRI, Runtime: readinesstest.Behavior{Path: "/run/own.sock"}},
	} {
		behavior.UnitError = line
		node := readinesstest.StartNode(t, behavior)
		endpoint := node.Endpoint() + behavior.Runtime.Path
		status, _ := readiness.Check(t.Context(), endpoint, readiness.WithDockerClient(node), readiness.WithFailOnDeadService())
		want := readiness.Service{Unit: unit, State: "failed", LastError: line}
		if status.Reason != readiness.ReasonServiceFailed || status.Service == nil || *status.Service != want {
			t.Errorf("want %+v, got %+v and %+v", want, status, status.Service)
		}
		node.Runtime().Restart(readinesstest.Behavior{})
		if _, err := readiness.Check(t.Context(), endpoint, readiness.WithDockerClient(node)); err != nil {
			t.Errorf("%s, after a restart: %v", unit, err)
		}
	}
}

func TestATestAnswersItsOwnCommands(t *testing.T) {
	refused := errors.New("refused")
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{
		Answer: func(_ context.Context, argv []string, _ io.Reader, stdout, _ io.Writer) (bool, error) {
			switch argv[0] {
			case "kubeadm":
				_, err := io.WriteString(stdout, "joined")
				return true, err
			case "sh":
				return true, refused
			}
			return false, nil
		},
	})
	var output strings.Builder
	if err := node.Exec(t.Context(), []string{"kubeadm", "join"}, &output, io.Discard); err != nil || output.String() != "joined" {
		t.Errorf("kubeadm printed %q and returned %v", output.String(), err)
	}
	if err := node.Exec(t.Context(), []string{"sh", "-c", "true", "sh"}, io.Discard, io.Discard); !errors.Is(err, refused) {
		t.Errorf("the test's own script returned %v", err)
	}
	if _, err := readiness.Check(t.Context(), "auto", readiness.WithExec("node", node.Exec)); err != nil {
		t.Errorf("the library's commands did not reach the node: %v", err)
	}
}

func TestARestartEndsAnAnswer(t *testing.T) {
	var node *readinesstest.Node
	node = readinesstest.StartNode(t, readinesstest.NodeBehavior{
		Answer: func(ctx context.Context, _ []string, _ io.Reader, _, _ io.Writer) (bool, error) {
			node.Restart(0, readinesstest.Behavior{})
			<-ctx.Done()
			return true, ctx.Err()
		},
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := node.Exec(ctx, []string{"sleep"}, io.Discard, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("the command ended with %v", err)
	}
}
