package docker

import (
	"context"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
)

func (c *connection) Describe(ctx context.Context, facts *probe.Facts) error {
	return probe.WithinResponseTimeout(ctx, func(ctx context.Context) error { return c.describe(ctx, facts) })
}

func (c *connection) describe(ctx context.Context, facts *probe.Facts) error {
	if err := c.reconnect(ctx); err != nil {
		return err
	}
	var info ping.Info
	if _, err := c.client.Info(ctx, &info); err != nil {
		return err
	}
	info.AddTo(facts)
	if facts.ClientAPIVersion != "" && c.reconnect(ctx) == nil {
		var server struct{ MinAPIVersion string }
		_, _ = c.client.Version(ctx, &server) // without it, only the newest API version is known
		facts.MinAPIVersion = server.MinAPIVersion
	}
	return nil
}
