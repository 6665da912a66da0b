package dockerapi

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// Engine says who answered.
type Engine struct {
	// Name is "docker" or "podman".
	Name                string
	Version, APIVersion string
}

// Ping asks /_ping. Version is empty if a proxy has replaced the header that holds it.
func (c *Client) Ping(ctx context.Context) (Engine, error) {
	header, _, err := c.get(ctx, "/_ping")
	if err != nil {
		return Engine{}, err
	}
	engine := Engine{Name: "docker", APIVersion: header.Get("Api-Version")}
	if version := header.Get("Libpod-Api-Version"); version != "" {
		engine.Name, engine.Version = "podman", version
	} else if server, found := strings.CutPrefix(header.Get("Server"), "Docker/"); found {
		engine.Version, _, _ = strings.Cut(server, " ")
	}
	return engine, nil
}

// Version asks /version for the engine's version.
func (c *Client) Version(ctx context.Context) (string, error) {
	answer, err := getJSON[struct{ Version string }](ctx, c, "/version")
	return answer.Version, err
}

// CgroupDriver asks /info. It returns "systemd", "cgroupfs" or "none", or "" on Windows.
func (c *Client) CgroupDriver(ctx context.Context) (string, error) {
	answer, err := getJSON[struct{ CgroupDriver string }](ctx, c, "/info")
	return answer.CgroupDriver, err
}

// Events asks for the daemon's own events, a request that lasts as long as the daemon does. The client
// takes no other question afterwards, and closing it ends the stream.
func (c *Client) Events(ctx context.Context) (io.Reader, error) {
	defer c.http.CloseOn(ctx)()
	response, err := c.send(ctx, "/events?filters="+url.QueryEscape(`{"type":{"daemon":true}}`))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, &ServerError{StatusCode: response.StatusCode}
	}
	return response.Body, nil
}
