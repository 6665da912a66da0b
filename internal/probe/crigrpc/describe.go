package crigrpc

import (
	"context"
	"errors"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func (c *connection) VerboseStatus(ctx context.Context) (criprobe.Status, error) {
	return c.client.Status(ctx, true)
}

func (c *connection) CgroupDriver(ctx context.Context) (string, error) {
	return c.client.CgroupDriver(ctx)
}

func (c *connection) ListNoPods(ctx context.Context) error {
	filter := &runtimeapi.PodSandboxFilter{LabelSelector: map[string]string{criprobe.UnusedLabel: "true"}}
	return c.call(ctx, "ListPodSandbox", &runtimeapi.ListPodSandboxRequest{Filter: filter}, &runtimeapi.ListPodSandboxResponse{})
}

func (c *connection) ListNoContainers(ctx context.Context) error {
	filter := &runtimeapi.ContainerFilter{LabelSelector: map[string]string{criprobe.UnusedLabel: "true"}}
	return c.call(ctx, "ListContainers", &runtimeapi.ListContainersRequest{Filter: filter}, &runtimeapi.ListContainersResponse{})
}

func (c *connection) Describe(ctx context.Context, facts *probe.Facts) error {
	if c.criVersion == "" {
		return errors.ErrUnsupported
	}
	return criprobe.Describe(ctx, c, facts)
}
