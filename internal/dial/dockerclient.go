package dial

import (
	"context"
	"errors"
	"net"
	"reflect"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/text"
)

// DockerClient is what is used of a caller's Docker client.
type DockerClient interface {
	Dialer() func(context.Context) (net.Conn, error)
}

// CheckDockerClient refuses a nil client, also one that is a nil pointer.
func CheckDockerClient(client DockerClient) error {
	value := reflect.ValueOf(client)
	if client == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return errors.New("the Docker client is nil")
	}
	return nil
}

// DockerEngine is the engine that a caller's Docker client reaches.
type DockerEngine struct {
	// Name is the engine's address if the client tells it.
	Name   string
	Route  *Foreign
	Socket endpoint.Endpoint
	// Local is set if the client names a socket or pipe, which is on this machine.
	Local bool
}

// NewDockerEngine dials nothing. A panic in the client goes to relay.
func NewDockerEngine(client DockerClient, relay *callback.Relay) DockerEngine {
	const unnamed = "the Docker client's engine"
	engine := DockerEngine{Name: unnamed, Socket: endpoint.Endpoint{Path: unnamed}}
	network := "tcp"
	if named, ok := client.(interface{ DaemonHost() string }); ok && named.DaemonHost() != "" {
		engine.Name = text.RedactAddress(named.DaemonHost())
		if host, err := endpoint.Parse(named.DaemonHost()); err == nil {
			engine.Socket.Path = host.Address()
			engine.Local = host.Scheme == endpoint.Unix || host.Scheme == endpoint.Pipe
			if !host.IsTCP() {
				network = "unix"
			}
		}
	}
	engine.Route = NewForeign(network, relay, func(ctx context.Context, _, _ string) (net.Conn, error) { return client.Dialer()(ctx) })
	return engine
}
