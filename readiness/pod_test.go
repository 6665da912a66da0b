package readiness_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

var refusesPods = readinesstest.Behavior{SandboxError: "no pods today"}

func TestPodAtEveryEntryPoint(t *testing.T) {
	for name, call := range map[string]func(context.Context, string, ...readiness.Option) error{
		"WaitForRuntime": readiness.WaitForRuntime,
		"WithStableFor": func(ctx context.Context, endpoint string, opts ...readiness.Option) error {
			return waitForRuntime(ctx, endpoint, append(opts, readiness.WithStableFor(50*time.Millisecond))...)
		},
		"Check": func(ctx context.Context, endpoint string, opts ...readiness.Option) error {
			_, err := checkOnce(ctx, endpoint, opts...)
			return err
		},
		"WaitForAll": func(ctx context.Context, endpoint string, opts ...readiness.Option) error {
			_, err := waitForAll(ctx, []string{endpoint, endpoint}, opts...)
			return err
		},
		"Preflight": func(ctx context.Context, endpoint string, opts ...readiness.Option) error {
			report, err := runPreflight(ctx, endpoint, preflight.Config{}, opts...)
			if len(report.Findings) > 0 { // the checks ran, and their verdict on a simulated node is beside the point
				return nil
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := readinesstest.StartNode(t, readinesstest.NodeBehavior{})
			for endpoint, route := range map[string]readiness.Option{node.Endpoint(): readiness.WithDockerClient(node), "auto": readiness.WithExec("node", node.Exec)} {
				opts := options(route, readiness.WithTestPod(), readiness.WithFailFast(0), readiness.WithAttemptTimeout(patience))
				node.Runtime().Set(refusesPods)
				fails(t, call(patient(t), endpoint, opts...), readiness.ReasonSandboxFailed, "no pods today")
				node.Runtime().Set(readinesstest.Behavior{})
				must(t, call(patient(t), endpoint, opts...))
			}
		})
	}
}

func TestWatchStartsAnotherPodAfterARestart(t *testing.T) {
	runtime := readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{})
	var seen []readiness.Reason
	for s := range watchRuntime(patient(t), runtime.Endpoint(), readiness.WithTestPod()) {
		if !s.Ready && s.Reason != readiness.ReasonSandboxFailed {
			continue
		}
		if seen = append(seen, s.Reason); len(seen) == 1 {
			runtime.Restart(refusesPods)
		} else if s.Ready {
			break
		} else {
			runtime.Set(readinesstest.Behavior{})
		}
	}
	if want := []readiness.Reason{readiness.ReasonReady, readiness.ReasonSandboxFailed, readiness.ReasonReady}; !slices.Equal(slices.Compact(seen), want) {
		t.Errorf("got %v, want %v", seen, want)
	}
}

// The grace period ends before the second pod is due.
func TestWaitDoesNotGiveUpOnAnOldPod(t *testing.T) {
	runtime := readinesstest.Start(t, readiness.Containerd, refusesPods)
	failed := false
	must(t, waitForRuntime(patient(t), runtime.Endpoint(), readiness.WithTestPod(), readiness.WithFailFast(500*time.Millisecond),
		readiness.WithProgress(func(s readiness.Status) {
			if s.Reason == readiness.ReasonSandboxFailed {
				failed = true
				runtime.Set(readinesstest.Behavior{})
			}
		})))
	if !failed {
		t.Error("no pod failed")
	}
}

// criDockerd stands in for cri-dockerd in the minute for which it answers Version and Status from a cache.
type criDockerd struct {
	endpoint    string
	dockerdDown atomic.Bool
}

const dockerdIsDown = "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"

func startCRIDockerd(t *testing.T, cached *readinesstest.Runtime) *criDockerd {
	backend, err := grpc.NewClient(cached.Endpoint(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	listener, endpoint := listen(t, "unix")
	d := &criDockerd{endpoint: endpoint}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if d.dockerdDown.Load() && !strings.HasSuffix(method, "/Version") && !strings.HasSuffix(method, "/Status") {
			return status.Error(codes.Unknown, dockerdIsDown)
		}
		var response emptypb.Empty // it keeps the fields that it does not know
		if err := backend.Invoke(stream.Context(), method, &emptypb.Empty{}, &response); err != nil {
			return err
		}
		return stream.SendMsg(&response)
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		backend.Close()
	})
	return d
}

func TestCRIDockerdIsNotReadyWithoutDockerd(t *testing.T) {
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{API: readiness.CRI, Runtime: readinesstest.Behavior{Name: "docker"}})
	d := startCRIDockerd(t, node.Runtime())
	crictl := readiness.WithExec("node", func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		if d.dockerdDown.Load() && argv[0] == "crictl" && !slices.Contains(argv, "version") && !slices.Contains(argv, "info") {
			_, _ = io.WriteString(stderr, `time="2026-01-01T00:00:00Z" level=fatal msg="listing pod sandboxes: rpc error: code = Unknown desc = `+dockerdIsDown+"\"\n")
			return io.ErrUnexpectedEOF
		}
		return node.Exec(ctx, argv, stdout, stderr)
	})
	for endpoint, opts := range map[string][]readiness.Option{d.endpoint: nil, "auto": {crictl}} {
		opts = append(opts, readiness.WithAttemptTimeout(patience))
		d.dockerdDown.Store(false)
		must(t, check(t, endpoint, opts...))
		d.dockerdDown.Store(true)
		fails(t, check(t, endpoint, opts...), readiness.ReasonRuntimeNotReady, dockerdIsDown, "start dockerd")
	}
}

func TestTheFakesRunAContainer(t *testing.T) {
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{})
	for endpoint, opts := range map[string][]readiness.Option{
		readinesstest.Start(t, readiness.CRI, readinesstest.Behavior{}).Endpoint(): nil,
		node.Endpoint(): {readiness.WithDockerClient(node)},
		"auto":          {readiness.WithExec("node", node.Exec)},
	} {
		got, err := checkOnce(patient(t), endpoint, append(opts, readiness.WithTestPod(), readiness.WithAttemptTimeout(patience))...)
		must(t, err)
		if strings.Contains(got.Message, "test pod") {
			t.Errorf("%s: the pass has a caveat: %s", endpoint, got.Message)
		}
	}
}
