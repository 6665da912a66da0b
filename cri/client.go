// Package cri waits for a CRI runtime on this machine, such as containerd or CRI-O. [Wait] is all that most programs need:
//
//	ctx, cancel := context.WithTimeout(ctx, time.Minute)
//	defer cancel()
//	err := cri.Wait(ctx, "/run/containerd/containerd.sock")
//
// The package links little besides gRPC and cri-api. For other machines, Docker, options and diagnosis, use package readiness.
// [Client] sends single requests, for a program that has a loop of its own.
package cri

import (
	"context"
	"net"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/probe/crigrpc"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// Client sends a CRI runtime or containerd one request at a time. It never dials and never retries,
// so a second reply proves that the server has not restarted. A reply may be 1 MiB at most.
type Client struct{ client *crigrpc.Client }

// NewClient takes conn over. Any TLS must be part of conn already.
func NewClient(conn net.Conn) (*Client, error) {
	client, err := crigrpc.NewClient(conn)
	if err != nil {
		return nil, err
	}
	return &Client{client}, nil
}

// Close closes the connection.
func (c *Client) Close() error { return c.client.Close() }

// ServerError is an error that the server answered with. Any other error means that no gRPC server answered.
type ServerError struct {
	Code    codes.Code
	Message string
}

func (e *ServerError) Error() string { return (*criprobe.ServerError)(e).Error() }

func publicError(err error) error {
	if answer := criprobe.AsServerError(err); answer != nil {
		return (*ServerError)(answer)
	}
	return err
}

// Condition is one of a runtime's conditions, such as RuntimeReady.
type Condition struct {
	Type    string
	Status  bool
	Reason  string
	Message string
}

// Status is a runtime's answer to CRI Status and Version.
type Status struct {
	// APIVersion is "v1", or "v1alpha2" for a runtime that has no v1.
	APIVersion string
	// Runtime and Version are empty if the runtime did not answer Version.
	Runtime, Version string
	Conditions       []Condition
	// Info is set by [Client.VerboseStatus]. It can hold registry passwords.
	Info map[string]string
}

// Status requests the runtime's conditions, name and version. It waits for both answers until ctx ends, but only
// a failure of CRI Status is an error. So it asks less than [Wait] does.
func (c *Client) Status(ctx context.Context) (Status, error) { return c.status(ctx, false) }

// VerboseStatus is [Client.Status] with the runtime's configuration.
func (c *Client) VerboseStatus(ctx context.Context) (Status, error) { return c.status(ctx, true) }

func (c *Client) status(ctx context.Context, verbose bool) (Status, error) {
	answer, err := c.client.Status(ctx, verbose)
	status := Status{APIVersion: answer.APIVersion, Runtime: answer.Runtime, Version: answer.Version, Info: answer.Info}
	for _, condition := range answer.Conditions {
		status.Conditions = append(status.Conditions, Condition(condition))
	}
	return status, publicError(err)
}

// CgroupDriver requests RuntimeConfig. It returns "systemd" or "cgroupfs", or "" if the runtime does not say.
func (c *Client) CgroupDriver(ctx context.Context) (string, error) {
	driver, err := c.client.CgroupDriver(ctx)
	return driver, publicError(err)
}

// ContainerdVersion requests the version from containerd's own API. An answer says nothing about CRI.
func (c *Client) ContainerdVersion(ctx context.Context) (string, error) {
	version, err := c.client.ContainerdVersion(ctx)
	return version, publicError(err)
}

// Plugin is one of containerd's plugins. A disabled one is not listed.
type Plugin struct {
	Type, ID string
	// InitError says why the plugin failed or was skipped. It is empty if the plugin loaded.
	InitError string
}

// ContainerdPlugins lists containerd's plugins.
func (c *Client) ContainerdPlugins(ctx context.Context) ([]Plugin, error) {
	answer, err := c.client.ContainerdPlugins(ctx)
	var plugins []Plugin
	for _, plugin := range answer {
		plugins = append(plugins, Plugin(plugin))
	}
	return plugins, publicError(err)
}
