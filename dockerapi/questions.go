package dockerapi

import (
	"context"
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
