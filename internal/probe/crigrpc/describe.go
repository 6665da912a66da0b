package crigrpc

import (
	"context"
	"errors"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func (c *connection) VerboseStatus(ctx context.Context) (criprobe.Status, error) {
	return c.client.Status(ctx, true)
}

func (c *connection) CgroupDriver(ctx context.Context) (string, error) {
	return c.client.CgroupDriver(ctx)
}

func (c *connection) Describe(ctx context.Context, facts *probe.Facts) error {
	if c.criVersion == "" {
		return errors.ErrUnsupported
	}
	return criprobe.Describe(ctx, c, facts)
}
