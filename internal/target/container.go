package target

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/node/container"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// useContainer is for a node that is a container on a Docker API engine.
// engine is an empty route. It is never probed: only its way to the engine's socket is used.
func (r *route) useContainer(e endpoint.Endpoint, choice discover.Choice, engine *route, engineChoice discover.Choice) error {
	if err := engine.useChoice(engineChoice); err != nil {
		return err
	}
	r.subject.Caveat = engine.subject.Caveat
	dialer := &engineDialer{route: engine.config.Route, sockets: engine.config.Sockets(), subject: &engine.subject}
	r.subject.Engine = dialer.engine
	inside := &container.Container{
		Engine: &container.Engine{Dial: dialer.dial, Base: engine.config.BaseURL()},
		Name:   e.Host, Wake: r.config.Wake, OnDisconnect: engine.disconnect,
	}
	bridge := r.useShell(inside, e.Path, choice)

	r.host = &Host{Node: node.Through(inside), Name: e.Host + " on " + engine.subject.Name, Unique: true, NeedsLogin: engine.login != nil}
	if client := r.options.DockerClient; client != nil {
		// Two clients can reach different engines under one name, so only the client itself tells them apart.
		r.host.Unique = reflect.ValueOf(client).Kind() == reflect.Pointer
		if r.host.Unique {
			r.host.Name += fmt.Sprintf(" through %p", client)
		}
	}
	r.cost = engine.cost
	r.cost.Files = max(r.cost.Files, commandCost.Files)
	r.login = engine.login
	r.watch = engine.watch
	r.close = engine.close
	r.gate = func(prober probe.Prober) probe.Prober {
		return &containerGate{Prober: disconnecting{prober, bridge.Reset}, container: inside}
	}
	r.disconnect = func() {
		inside.Reset()
		engine.disconnect()
	}
	r.annotations = append(r.annotations, func(result *probe.Result) {
		if result.Fault != nil {
			result.Fault = result.Fault.WithMessage(result.Fault.Message + dialer.location())
		}
	})
	return nil
}

// containerGate probes a container only while it runs and has booted, and drops what was opened to an earlier run.
type containerGate struct {
	probe.Prober
	container *container.Container
	run       container.Run
}

func (g *containerGate) Probe(ctx context.Context) probe.Result {
	run, err := g.container.Enter(ctx)
	if run != g.run {
		g.Reset()
		g.run = run
	}
	if err != nil {
		return probe.Failure(err)
	}
	return g.Prober.Probe(ctx)
}

// ErrNoEngine is among the causes when no setting names a container's engine, and none of the well-known sockets exists.
var ErrNoEngine = errors.New("no engine was found")

// engineDialer connects to the first of an engine's sockets that accepts.
type engineDialer struct {
	route   dial.Route
	sockets []runtimes.Socket
	subject *verdict.Subject
	// answered is the socket that accepted last.
	answered atomic.Pointer[runtimes.Socket]
}

func (d *engineDialer) isDiscovered() bool { return d.subject.Name == string(endpoint.Auto) }

func (d *engineDialer) dial(ctx context.Context) (*dial.Conn, error) {
	outcomes, err := d.route.Connect(ctx, runtimes.Addresses(d.sockets), dial.Stream)
	if err != nil {
		return nil, d.explain(fault.From(err, fault.Unreachable))
	}
	for i, outcome := range outcomes {
		if outcome.Conn != nil {
			d.answered.Store(&d.sockets[i])
			return outcome.Conn, nil
		}
	}
	existing := slices.IndexFunc(outcomes, func(o dial.Outcome) bool { return o.Refusal.Kind != fault.SocketMissing })
	return nil, d.explain(outcomes[max(existing, 0)].Refusal)
}

// explain keeps the engine's faults from passing for those of the runtime in the node.
func (d *engineDialer) explain(refusal *fault.Error) *fault.Error {
	message := refusal.Message
	if d.isDiscovered() && refusal.Kind == fault.SocketMissing {
		message = "none of its well-known sockets exists, such as " + d.sockets[0].Address()
		refusal = fault.Wrapf(refusal.Kind, errors.Join(refusal.Cause, ErrNoEngine), "%s", message)
	}
	failure := refusal.WithMessage("cannot reach the engine: " + message)
	if !failure.Kind.Permanent() && failure.Kind != fault.TLSFiles {
		failure.Kind = fault.EngineUnreachable
	}
	return failure
}

// engine names the one that was reached last.
func (d *engineDialer) engine() verdict.Subject {
	engine := *d.subject
	if answered := d.answered.Load(); answered != nil && d.isDiscovered() {
		engine.Name = answered.String()
	}
	return engine
}

// location names the engine at the end of a message.
func (d *engineDialer) location() string {
	name := d.engine().Name
	if !strings.Contains(name, "://") {
		return d.subject.Note
	}
	return " (engine " + name + ")" + d.subject.Note
}
