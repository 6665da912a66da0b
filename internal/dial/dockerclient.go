package dial

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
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

// DockerEngine is the [Route] to the engine that a caller's Docker client reaches.
type DockerEngine struct {
	// Name is the engine's address if the client tells it.
	Name   string
	Socket endpoint.Endpoint
	// Local is set if the client names a socket or pipe, which is on this machine.
	Local bool

	client *Foreign
	// files follows the socket's file. Only the client dials it.
	files *Local
	stat  Guard[fs.FileInfo]
}

// NewDockerEngine dials nothing. A panic in the client goes to relay. After [DockerEngine.Watch],
// wake is called when the engine's socket on this machine has changed.
func NewDockerEngine(client DockerClient, relay *callback.Relay, wake func()) *DockerEngine {
	const unnamed = "the Docker client's engine"
	engine := &DockerEngine{Name: unnamed, Socket: endpoint.Endpoint{Path: unnamed}, files: NewLocal(wake), stat: NewGuard[fs.FileInfo]()}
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
	engine.client = NewForeign(network, relay, func(ctx context.Context, _, _ string) (net.Conn, error) { return client.Dialer()(ctx) })
	return engine
}

// Connect implements [Route].
func (e *DockerEngine) Connect(ctx context.Context, addresses []string, protocol Protocol) ([]Outcome, error) {
	path := e.Socket.Path
	if !e.Local || isPipe(path) {
		return e.client.Connect(ctx, addresses, protocol)
	}
	file := e.stat.Briefly(func() fs.FileInfo {
		file, _ := os.Stat(path) // nil stands for no file
		return file
	})
	outcomes, err := e.client.Connect(ctx, addresses, protocol)
	if err != nil {
		return nil, err
	}
	// A client with a dialer of its own may have gone elsewhere, so the file counts only if this kernel has refused it.
	refusal := outcomes[0].Refusal
	var failedDial *net.OpError
	refused := refusal != nil && errors.As(refusal.Cause, &failedDial) && failedDial.Net == "unix" && isRefused(failedDial)
	e.files.socket(path).found.Store(&finding{file, refused})
	if refused && file != nil {
		explained := NewGuard[Outcome]().Briefly(func() Outcome {
			return Outcome{Address: outcomes[0].Address, Refusal: explainLocal(refusal.Cause, path), Instance: instanceOf(path, file)}
		})
		if explained.Refusal != nil {
			return []Outcome{explained}, nil
		}
	}
	return outcomes, nil
}

// Dialing reports whether a call of the client's dialer is outstanding.
func (e *DockerEngine) Dialing() bool { return e.client.Dialing() }

// Watch is [Local.Watch] for the engine's socket.
func (e *DockerEngine) Watch() { e.files.Watch() }

// Close ends the watch.
func (e *DockerEngine) Close() { e.files.Close() }
