package crigrpc

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe/cri"
)

func (c *connection) call(ctx context.Context, method string, request, response proto.Message) error {
	return c.client.callCRI(ctx, c.criVersion, method, request, response)
}

func (c *connection) ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	var response runtimeapi.ListPodSandboxResponse
	filter := &runtimeapi.PodSandboxFilter{LabelSelector: map[string]string{cri.TestPodLabel: "true"}}
	err := c.call(ctx, "ListPodSandbox", &runtimeapi.ListPodSandboxRequest{Filter: filter}, &response)
	return response.GetItems(), err
}

func (c *connection) RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	var traffic sync.WaitGroup
	defer traffic.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	traffic.Go(func() { c.keepBusy(ctx) })
	var response runtimeapi.RunPodSandboxResponse
	err := c.call(ctx, "RunPodSandbox", &runtimeapi.RunPodSandboxRequest{Config: config}, &response)
	return response.GetPodSandboxId(), err
}

// keepBusy sends requests until ctx ends. A bridge ends when it has been idle, as it would be during a slow pull.
func (c *connection) keepBusy(ctx context.Context) {
	ticks := time.Tick(10 * time.Second)
	for {
		select {
		case <-ticks:
			_ = c.call(ctx, "Version", &runtimeapi.VersionRequest{}, &runtimeapi.VersionResponse{}) // only the traffic counts
		case <-ctx.Done():
			return
		}
	}
}

func (c *connection) RemovePod(ctx context.Context, id string) error {
	// Some runtimes remove only a stopped sandbox, and others remove one that they failed to stop.
	_ = c.call(ctx, "StopPodSandbox", &runtimeapi.StopPodSandboxRequest{PodSandboxId: id}, &runtimeapi.StopPodSandboxResponse{})
	return c.call(ctx, "RemovePodSandbox", &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id}, &runtimeapi.RemovePodSandboxResponse{})
}
