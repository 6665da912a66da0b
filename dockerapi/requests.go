package dockerapi

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// Engine says who answered.
type Engine struct {
	// Name is "docker" or "podman".
	Name                string
	Version, APIVersion string
}

// Ping requests /_ping. Version is empty if a proxy has replaced the header that holds it.
func (c *Client) Ping(ctx context.Context) (Engine, error) {
	var ping client.PingResult
	reply, err := c.connection().Do(ctx, func(docker *client.Client) (err error) {
		ping, err = docker.Ping(ctx, client.PingOptions{})
		return err
	})
	if err := refusal(reply, err); err != nil {
		return Engine{}, err
	}
	engine := Engine{Name: "docker", APIVersion: ping.APIVersion}
	if version := reply.Header.Get("Libpod-Api-Version"); version != "" {
		engine.Name, engine.Version = "podman", version
	} else if server, found := strings.CutPrefix(reply.Header.Get("Server"), "Docker/"); found {
		engine.Version, _, _ = strings.Cut(server, " ")
	}
	return engine, nil
}

// Version requests /version, and returns the engine's version.
func (c *Client) Version(ctx context.Context) (string, error) {
	var server struct{ Version string }
	reply, err := c.connection().Version(ctx, &server)
	if err := refusal(reply, err); err != nil {
		return "", err
	}
	return server.Version, nil
}

// CgroupDriver requests /info. It returns "systemd", "cgroupfs" or "none", or "" on Windows.
func (c *Client) CgroupDriver(ctx context.Context) (string, error) {
	var info struct{ CgroupDriver string }
	reply, err := c.connection().Info(ctx, &info)
	if err := refusal(reply, err); err != nil {
		return "", err
	}
	return info.CgroupDriver, nil
}

// Events requests the daemon's own events, a stream that lasts as long as the daemon does. The client
// takes no other request afterwards, and closing it ends the stream.
func (c *Client) Events(ctx context.Context) (io.Reader, error) {
	reply, body, err := c.connection().Stream(ctx, func(docker *client.Client) error {
		return <-docker.Events(ctx, client.EventsListOptions{Filters: client.Filters{}.Add("type", string(events.DaemonEventType))}).Err
	})
	if err == nil && reply.StatusCode != http.StatusOK {
		return nil, &ServerError{StatusCode: reply.StatusCode}
	}
	return body, err
}
