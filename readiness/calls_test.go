package readiness_test

import (
	"context"
	"iter"

	"github.com/runtimewait/runtimewait/internal/lightwait"
	"github.com/runtimewait/runtimewait/internal/probe/crigrpc"
	"github.com/runtimewait/runtimewait/internal/probe/docker"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/testutil/testmachine"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

// The tests call the package through these functions, so that none looks at this machine's own runtimes.

func onTestMachine(opts []readiness.Option) []readiness.Option {
	return append([]readiness.Option{readiness.OnTestMachine()}, opts...)
}

func waitForRuntime(ctx context.Context, endpoint string, opts ...readiness.Option) error {
	return readiness.WaitForRuntime(ctx, endpoint, onTestMachine(opts)...)
}

func checkOnce(ctx context.Context, endpoint string, opts ...readiness.Option) (readiness.Status, error) {
	return readiness.Check(ctx, endpoint, onTestMachine(opts)...)
}

func waitForAll(ctx context.Context, endpoints []string, opts ...readiness.Option) ([]readiness.Status, error) {
	return readiness.WaitForAll(ctx, endpoints, onTestMachine(opts)...)
}

func watchRuntime(ctx context.Context, endpoint string, opts ...readiness.Option) iter.Seq[readiness.Status] {
	return readiness.Watch(ctx, endpoint, onTestMachine(opts)...)
}

func runPreflight(ctx context.Context, endpoint string, cfg preflight.Config, opts ...readiness.Option) (preflight.Report, error) {
	return readiness.Preflight(ctx, endpoint, cfg, onTestMachine(opts)...)
}

// criWait and dockerWait are cri.Wait and dockerapi.Wait, which take no option for the root.

func criWait(ctx context.Context, endpoint string) error {
	return lightwait.Local(ctx, endpoint, testmachine.Options().Root, &sockets.Config{API: runtimes.CRI, OpenGRPC: crigrpc.Open, OpenHTTP: ping.Open})
}

func dockerWait(ctx context.Context, client readiness.DockerClient) error {
	return lightwait.DockerClient(ctx, client, testmachine.Options().Root, &sockets.Config{API: runtimes.Docker, OpenHTTP: docker.Open})
}
