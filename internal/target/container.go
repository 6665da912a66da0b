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
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/node/container"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// containerNode is a node that is a container on a Docker API engine.
type containerNode struct {
	shellNode
	container *container.Container
	// engine is never probed. Only its way to the engine's socket is used.
	engine variant
	dialer *engineDialer
	host   *Host
}

func newContainer(b *base, e endpoint.Endpoint, o *Options) (variant, error) {
	engineBase := &base{subject: verdict.Subject{Name: string(endpoint.Auto), API: runtimes.Docker}, wakeup: b.wakeup}
	engine, err := newDirect(engineBase, endpoint.Endpoint{Scheme: endpoint.Auto}, o)
	if err != nil {
		return nil, err
	}
	engineBase.buildProber(engine, &Options{})
	b.subject.Caveat = engineBase.subject.Caveat

	dialer := &engineDialer{route: engineBase.config.Route, sockets: engineBase.config.Sockets(), subject: engine.Subject()}
	inside := &container.Container{
		Engine: &container.Engine{Dial: dialer.dial, Base: engineBase.config.BaseURL()},
		Name:   e.Host, Wake: b.wakeup.Wake, OnDisconnect: engine.disconnect,
	}
	host := &Host{Node: node.Through(inside), Name: e.Host + " on " + engine.Subject().Name, Unique: true, NeedsLogin: engine.link() != nil}
	if o.DockerClient != nil {
		// Two clients can reach different engines under one name, so only the client itself tells them apart.
		host.Unique = reflect.ValueOf(o.DockerClient).Kind() == reflect.Pointer
		if host.Unique {
			host.Name += fmt.Sprintf(" through %p", o.DockerClient)
		}
	}
	return &containerNode{shellNode: newShellNode(b, inside, e.Path, o), container: inside, engine: engine, dialer: dialer, host: host}, nil
}

func (t *containerNode) Probe(ctx context.Context) probe.Result {
	result := t.shellNode.Probe(ctx)
	if overSSH, ok := t.engine.(*sshHost); ok {
		result.Commands += int(overSSH.probes.started.Load())
	}
	if result.Fault != nil {
		result.Fault = result.Fault.WithMessage(result.Fault.Message + t.dialer.location())
	}
	return result
}

func (t *containerNode) WatchForChange() <-chan struct{} { return t.engine.WatchForChange() }

func (t *containerNode) Host() *Host { return t.host }

func (t *containerNode) Cost() wait.Cost {
	cost := t.engine.Cost()
	cost.Files = max(cost.Files, commandCost.Files)
	return cost
}

func (t *containerNode) Close() {
	t.Reset()
	t.engine.Close()
}

func (t *containerNode) link() probe.Link { return t.engine.link() }

func (t *containerNode) gate(prober probe.Prober) probe.Prober {
	return &containerGate{Prober: disconnecting{prober, t.bridge.Reset}, container: t.container}
}

func (t *containerNode) disconnect() {
	t.container.Reset()
	t.engine.disconnect()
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

// location names the engine at the end of a message.
func (d *engineDialer) location() string {
	name := d.subject.Name
	if answered := d.answered.Load(); answered != nil && d.isDiscovered() {
		name = answered.String()
	}
	if !strings.Contains(name, "://") {
		return d.subject.Note
	}
	return " (engine " + name + ")" + d.subject.Note
}
