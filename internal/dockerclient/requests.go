package dockerclient

import (
	"context"
	"io"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// Ping requests /_ping. All that it tells is in the reply's headers.
func (c *Conn) Ping(ctx context.Context) (Reply, error) {
	return c.Do(ctx, func(docker *client.Client) error {
		_, err := docker.Ping(ctx, client.PingOptions{})
		return err
	})
}

// Info requests /info, and decodes the fields that into has.
func (c *Conn) Info(ctx context.Context, into any) (Reply, error) {
	return c.Decode(ctx, into, func(docker *client.Client) error {
		_, err := docker.Info(ctx, client.InfoOptions{})
		return err
	})
}

// Version requests /version, and decodes the fields that into has.
func (c *Conn) Version(ctx context.Context, into any) (Reply, error) {
	return c.Decode(ctx, into, func(docker *client.Client) error {
		_, err := docker.ServerVersion(ctx, client.ServerVersionOptions{})
		return err
	})
}

// Events requests the daemon's own events. It is [Conn.Stream], for a stream that lasts as long as the daemon does.
func (c *Conn) Events(ctx context.Context) (Reply, io.Reader, error) {
	return c.Stream(ctx, func(docker *client.Client) error {
		return <-docker.Events(ctx, client.EventsListOptions{Filters: client.Filters{}.Add("type", string(events.DaemonEventType))}).Err
	})
}
