package target

import (
	"context"
	"io"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/probe/tools"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// useCustom is for WithDialer and WithExec, where this machine's environment and files play no part.
func (r *route) useCustom(e endpoint.Endpoint, choice discover.Choice) error {
	o := r.options
	if e.Scheme == endpoint.Auto {
		r.subject.Source = discover.WellKnown
	}
	if named := choice.Named; named != nil {
		r.subject.Name = named.Endpoint.String()
		r.subject.Source = named.Source
	}
	isSocket := e.Scheme == endpoint.Auto || e.Scheme == endpoint.Unix && !e.IsRelative()
	switch {
	case isSocket && o.Exec != nil:
		r.useExec(e.Path, choice)
	case isSocket:
		r.useNodeSockets(e.Path, choice)
		r.config.Route = r.callersDialer("unix")
	case o.Dialer != nil && e.Scheme == endpoint.Pipe:
		r.subject.OS = "windows"
		r.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: e})
		r.config.Route = r.callersDialer("npipe")
	case o.Dialer != nil && e.IsTCP():
		return r.useTCP(e, o.TLS, choice.Env)
	default:
		return fault.Newf(fault.BadOption, "with WithDialer or WithExec, the endpoint is a socket's whole path on the far side, or auto")
	}
	return nil
}

func (r *route) callersDialer(network string) *dial.Foreign {
	dialer := dial.NewForeign(network, r.options.Relay, r.options.Dialer)
	r.cost.Dialing = dialer.Dialing
	return dialer
}

// useExec is for a node on which a caller's function runs commands.
func (r *route) useExec(socket string, choice discover.Choice) {
	o := r.options
	exec := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		return o.Relay.Do(func() error { return o.Exec(ctx, argv, stdout, stderr) })
	}
	counted := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		r.commands.Add(1)
		return exec(ctx, argv, stdout, stderr)
	}
	// The name is the caller's own, so two clusters may both use it.
	r.host = &Host{Node: node.WithExec(exec), Name: o.ExecNode, Unique: false}
	// The probes have a node of their own, so that a slow diagnosis does not hold them back.
	r.config.Tools = &tools.Tools{Node: node.WithExec(counted), Settings: r.useNodeSockets(socket, choice), API: r.subject.API, NetworkReady: o.NetworkReady}
	r.subject.Note = " (on node " + text.Sanitize(o.ExecNode) + ")"
	r.cost = commandCost
}
