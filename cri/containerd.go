package cri

import (
	"context"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/protobuf/types/known/emptypb"
)

// ContainerdVersion requests the version from containerd's own API. An answer says nothing about CRI.
func (c *Client) ContainerdVersion(ctx context.Context) (string, error) {
	var response version.VersionResponse
	err := c.call(ctx, "/containerd.services.version.v1.Version/Version", &emptypb.Empty{}, &response)
	return response.GetVersion(), err
}

// Plugin is one of containerd's plugins. A disabled one is not listed.
type Plugin struct {
	Type, ID string
	// InitError says why the plugin failed or was skipped. It is empty if the plugin loaded.
	InitError string
}

// ContainerdPlugins lists containerd's plugins.
func (c *Client) ContainerdPlugins(ctx context.Context) ([]Plugin, error) {
	var response introspection.PluginsResponse
	err := c.call(ctx, "/containerd.services.introspection.v1.Introspection/Plugins", &introspection.PluginsRequest{}, &response)
	if err != nil {
		return nil, err
	}
	var plugins []Plugin
	for _, p := range response.GetPlugins() {
		plugins = append(plugins, Plugin{Type: p.GetType(), ID: p.GetID(), InitError: p.GetInitErr().GetMessage()})
	}
	return plugins, nil
}
