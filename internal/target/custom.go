package target

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/probe/tools"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// newCustom resolves an endpoint for WithDialer or WithExec, where this machine's environment and files play no part.
func newCustom(b *base, e endpoint.Endpoint, o *Options) (variant, error) {
	if e.Scheme == endpoint.Auto {
		b.subject.Source = discover.WellKnown
	}
	isSocket := e.Scheme == endpoint.Auto || e.Scheme == endpoint.Unix && !e.IsRelative()
	switch {
	case isSocket && o.Exec != nil:
		return newCustomExec(b, e.Path, o), nil
	case isSocket:
		b.useNodeSockets(e.Path)
		return newCustomDialer(b, dial.NewForeign("unix", o.Relay, o.Dialer)), nil
	case o.Dialer != nil && e.Scheme == endpoint.Pipe:
		b.subject.OS = "windows"
		b.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: e})
		return newCustomDialer(b, dial.NewForeign("npipe", o.Relay, o.Dialer)), nil
	case o.Dialer != nil && e.IsTCP():
		return newTCP(b, e, o.TLS, o)
	}
	return nil, fault.Newf(fault.BadOption, "with WithDialer or WithExec, the endpoint is a socket's whole path on the far side, or auto")
}

// customDialer is a socket that a caller's function connects to.
type customDialer struct {
	*base
	route *dial.Foreign
}

func newCustomDialer(b *base, route *dial.Foreign) *customDialer {
	b.config.Route = route
	return &customDialer{base: b, route: route}
}

func (t *customDialer) Cost() wait.Cost { return dialerCost(t.route.Dialing) }

func dialerCost(dialing func() bool) wait.Cost {
	cost := wait.DialCost
	cost.Dialing = dialing
	return cost
}

// customExec is a node on which a caller's function runs commands.
type customExec struct {
	*base
	host     *Host
	commands atomic.Int64
}

func newCustomExec(b *base, socket string, o *Options) *customExec {
	t := &customExec{base: b}
	exec := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		return o.Relay.Do(func() error { return o.Exec(ctx, argv, stdout, stderr) })
	}
	counted := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		t.commands.Add(1)
		return exec(ctx, argv, stdout, stderr)
	}
	// The name is the caller's own, so two clusters may both use it.
	t.host = &Host{Node: node.WithExec(exec), Name: o.ExecNode, Unique: false}
	// The probes have a node of their own, so that a slow diagnosis does not hold them back.
	b.config.Tools = &tools.Tools{Node: node.WithExec(counted), CrictlConfig: b.useNodeSockets(socket), API: b.subject.API, NetworkReady: o.NetworkReady}
	b.subject.Note = " (on node " + text.Sanitize(o.ExecNode) + ")"
	return t
}

func (t *customExec) Probe(ctx context.Context) probe.Result {
	result := t.base.Probe(ctx)
	result.Commands = int(t.commands.Load())
	return result
}

func (t *customExec) Host() *Host { return t.host }

func (*customExec) Cost() wait.Cost { return commandCost }
