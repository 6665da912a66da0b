package target

import (
	"context"
	"io"
	"net"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// custom resolves an endpoint for WithDialer or WithExec, where this machine's environment and files play no part.
func custom(e endpoint.Endpoint, o Options) (m machine, err error) {
	isSocket := e.Scheme == endpoint.Auto || e.Scheme == endpoint.Unix && !e.IsRelative()
	switch {
	case isSocket && o.Exec != nil:
		m = throughExec(e.Path, o)
	case isSocket:
		sockets, _ := nodeSockets(e.Path, o.API)
		m = throughDialer("unix", o.Dialer, sockets)
	case o.Dialer != nil && e.Scheme == endpoint.Pipe:
		m = throughDialer("npipe", o.Dialer, fixed(runtimes.Socket{Endpoint: e}))
		m.place.OS = "windows"
	case o.Dialer != nil && e.IsTCP():
		route := dial.NewForeign("tcp", o.Dialer)
		m, err = tcp(e, o.TLS, route)
		m.hooks.Dialing = route.Dialing
	default:
		err = fault.Newf(fault.BadOption, "with WithDialer or WithExec, the endpoint is a socket's whole path on the far side, or auto")
	}
	if e.Scheme == endpoint.Auto {
		m.place.Source, m.place.Discovers, m.place.Renames = discover.WellKnown, true, true
	}
	return m, err
}

func throughDialer(network string, dialer dial.Func, sockets func() []runtimes.Socket) machine {
	route := dial.NewForeign(network, dialer)
	return machine{probe: probe.Config{Sockets: sockets, Route: route}, hooks: Hooks{Dialing: route.Dialing}}
}

func throughExec(socket string, o Options) machine {
	var started atomic.Int64
	counted := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		started.Add(1)
		return o.Exec(ctx, argv, stdout, stderr)
	}
	sockets, crictlConfig := nodeSockets(socket, o.API)
	return machine{
		// The probes have a node of their own, so that a slow diagnosis does not hold them back.
		place: Place{Node: node.WithExec(o.Exec)},
		probe: probe.Config{Sockets: sockets, Tools: node.WithExec(counted), CrictlConfig: crictlConfig},
		hooks: Hooks{Commands: started.Load, Location: func() string { return " (on node " + text.Sanitize(o.ExecNode) + ")" }},
	}
}

// dockerClient reaches the engine that the caller's client does.
func dockerClient(o Options) (machine, error) {
	if o.TLS != nil {
		return machine{}, fault.Newf(fault.BadOption, "a Docker client brings its own TLS settings")
	}
	name, network := "the Docker client's engine", "tcp"
	address := name
	if o.DockerClient.Host != "" {
		name = endpoint.Redact(o.DockerClient.Host)
	}
	if e, err := endpoint.Parse(o.DockerClient.Host); err == nil {
		if address = e.Address(); !e.IsTCP() {
			network = "unix"
		}
	}
	dialer := func(ctx context.Context, _, _ string) (net.Conn, error) { return o.DockerClient.Dial(ctx) }
	m := throughDialer(network, dialer, fixed(runtimes.Socket{Endpoint: endpoint.Endpoint{Path: address}}))
	m.place = Place{Name: name, Source: "WithDockerClient", API: runtimes.Docker}
	return m, nil
}
