package target

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node/container"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

func inContainer(e endpoint.Endpoint, o Options, wake func()) (machine, error) {
	forEngine := o
	forEngine.API = runtimes.Docker
	host, err := direct(endpoint.Endpoint{Scheme: endpoint.Auto}, forEngine, wake)
	if err != nil {
		return machine{}, err
	}
	dialer := &engineDialer{route: host.probe.Route, sockets: host.probe.Sockets(), place: host.place}
	inside := &container.Container{
		Engine: &container.Engine{Dial: dialer.dial, Base: cmp.Or(host.probe.HTTPBase, socketBase)},
		Name:   e.Host, Wake: wake, OnDisconnect: host.disconnect,
	}

	m, _ := throughShell(inside, e.Path, o.API, o.Timeouts, wake)
	closeBridge, hostHooks := m.disconnect, host.hooks.complete()
	m.place.Caveat, m.place.Logins, m.link = host.place.Caveat, host.place.Logins, host.link
	m.gate = func(prober probe.Prober) probe.Prober {
		return &containerGate{container: inside, prober: disconnects{prober, closeBridge}}
	}
	m.disconnect = func() {
		inside.Close()
		orNothing(host.disconnect)()
	}
	execs := m.hooks.Commands
	m.hooks = hostHooks
	m.hooks.Commands = func() int64 { return execs() + hostHooks.Commands() }
	m.hooks.Location = func() string { return dialer.location() + hostHooks.Location() }
	return m, nil
}

// containerGate probes a container only while it runs and has booted, and drops what was opened to an earlier run.
type containerGate struct {
	container *container.Container
	prober    probe.Prober
	run       container.Run
}

func (g *containerGate) Probe(ctx context.Context) probe.Result {
	run, err := g.container.Enter(ctx)
	if run != g.run {
		g.prober.Close()
	}
	if g.run = run; err != nil {
		return probe.Failure(err)
	}
	return g.prober.Probe(ctx)
}

func (g *containerGate) Close() { g.prober.Close() }

// engineDialer connects to the first of an engine's sockets that accepts.
type engineDialer struct {
	route   dial.Route
	sockets []runtimes.Socket
	place   Place
	// answered is the well-known socket that did.
	answered atomic.Pointer[string]
}

func (d *engineDialer) dial(ctx context.Context) (*dial.Conn, error) {
	outcomes, err := d.route.Connect(ctx, runtimes.Addresses(d.sockets), dial.Stream)
	for i, outcome := range outcomes {
		if outcome.Conn != nil {
			name := d.sockets[i].String()
			d.answered.Store(&name)
			return outcome.Conn, nil
		}
	}
	if err == nil {
		exists := slices.IndexFunc(outcomes, func(o dial.Outcome) bool { return o.Refusal.Kind != fault.SocketMissing })
		err = outcomes[max(exists, 0)].Refusal
	}
	// The engine's faults must not pass for those of the runtime in the node.
	failure := *fault.From(err, fault.Unreachable)
	if d.place.Renames && failure.Kind == fault.SocketMissing {
		failure.Message = "none of its well-known sockets exists, such as " + d.sockets[0].Address()
	}
	if !failure.Kind.Permanent() && failure.Kind != fault.TLSFiles {
		failure.Kind = fault.EngineUnreachable
	}
	failure.Message = "cannot reach the engine: " + failure.Message
	return nil, &failure
}

func (d *engineDialer) location() string {
	name := d.place.Name
	if answered := d.answered.Load(); answered != nil && d.place.Renames {
		name = *answered
	}
	if !strings.Contains(name, "://") {
		return ""
	}
	return " (engine " + name + ")"
}
