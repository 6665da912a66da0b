package dockerapi

import (
	"context"
	"io"
	"net/http"

	"github.com/runtimewait/runtimewait/internal/probe/ping"
)

// Engine says who answered.
type Engine struct {
	// Name is "docker" or "podman".
	Name                string
	Version, APIVersion string
}

// Ping requests /_ping. Version is empty if a proxy has replaced the header that holds it.
func (c *Client) Ping(ctx context.Context) (Engine, error) {
	reply, err := c.conn.Ping(ctx)
	if err := refusal(reply, err); err != nil {
		return Engine{}, err
	}
	name, version := ping.Engine(reply.Header)
	return Engine{Name: name, Version: version, APIVersion: ping.APIVersion(reply.Header)}, nil
}

// Version requests /version, and returns the engine's version.
func (c *Client) Version(ctx context.Context) (string, error) {
	var server struct{ Version string }
	reply, err := c.conn.Version(ctx, &server)
	if err := refusal(reply, err); err != nil {
		return "", err
	}
	return server.Version, nil
}

// CgroupDriver requests /info. It returns "systemd", "cgroupfs" or "none", or "" on Windows.
func (c *Client) CgroupDriver(ctx context.Context) (string, error) {
	var info struct{ CgroupDriver string }
	reply, err := c.conn.Info(ctx, &info)
	if err := refusal(reply, err); err != nil {
		return "", err
	}
	return info.CgroupDriver, nil
}

// Events requests the daemon's own events, a stream that lasts as long as the daemon does. The client
// takes no other request afterwards, and closing it ends the stream.
func (c *Client) Events(ctx context.Context) (io.Reader, error) {
	reply, body, err := c.conn.Events(ctx)
	if err == nil && reply.StatusCode != http.StatusOK {
		return nil, &ServerError{StatusCode: reply.StatusCode}
	}
	return body, err
}
