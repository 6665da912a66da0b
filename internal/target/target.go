// Package target turns an endpoint and the options into something that can be probed. It reads settings, and dials nothing.
//
// A plan says which runtime is meant, and a route is the way to it. Each kind of route is built in a file of its own:
// local, tcp, container, ssh, custom and dockerclient.
package target

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// Host is a machine on which commands can be run and files read.
type Host struct {
	node.Node
	// Name is the same in every call that reaches this machine. Unique says that no other machine can have it.
	Name   string
	Unique bool
	// NeedsLogin says that a command may take as long as an ssh login does.
	NeedsLogin bool
}

// Target is one endpoint, ready to be probed. It follows the settings: when they come to name another runtime, it builds a new route.
type Target struct {
	endpoint    endpoint.Endpoint
	options     *Options
	thisMachine *Host
	wakeup      wait.Wakeup
	// reader keeps a file system that hangs from holding the wait. It is unset if the plan takes no files.
	reader dial.Guard[plan]

	plan plan
	// isFresh says that no probe has run since the plan was made.
	isFresh bool
	route   atomic.Pointer[route]
	// firstHost is the machine of the first route, which is the only one that a diagnosis asks.
	firstHost *Host
	// restarts counts those that were seen on all routes, and earlierRestarts those on the earlier ones.
	restarts, earlierRestarts int
	// commands counts those that the probes have started on a node.
	commands atomic.Int64
}

// Resolve parses an endpoint and reads the settings for it. With an error, which is a fault, the target has only its Subject.
func Resolve(ctx context.Context, spelled string, o *Options) (*Target, error) {
	e, err := endpoint.Parse(spelled)
	if err != nil {
		return Unresolved(spelled, o), fault.Wrapf(fault.BadEndpoint, err, "the endpoint is not valid: %v", err)
	}
	t := &Target{endpoint: e, options: o, wakeup: wait.NewWakeup(), isFresh: true}
	t.thisMachine = &Host{Node: cmp.Or(o.ThisMachine, node.Node(node.Local{})), Name: "this machine", Unique: true}
	if o.dependsOnFiles(e) {
		t.reader = dial.NewGuard[plan]()
		t.plan = t.readPlan(ctx, func() discover.Choice { return o.Next })
	} else {
		t.plan = o.plan(e, o.Next)
	}

	r := t.newRoute()
	t.route.Store(r)
	t.firstHost = cmp.Or(r.loopback, r.host)
	if r.problem != nil && verdict.IsInvalid(r.problem.Kind.Reason) {
		return t, r.problem
	}
	return t, nil
}

// Unresolved returns a target that has only its Subject, for an error to name.
func Unresolved(spelled string, o *Options) *Target {
	t := new(Target)
	t.route.Store(&route{subject: verdict.Subject{Name: text.RedactAddress(spelled), ForCommand: o.ForCommand}})
	return t
}

// ErrSettingsHang is the fault for settings that could not be read in time.
var ErrSettingsHang = fault.Newf(fault.Unfinished, "reading the files that may name the runtime did not finish").
	WithHint("allow more time, or check that the file systems of /etc, the home directory and the command's own files answer")

func (t *Target) readPlan(ctx context.Context, readNext func() discover.Choice) plan {
	ctx, cancel := context.WithTimeout(ctx, t.options.Timeouts.First)
	defer cancel()
	read := func() (plan, error) { return t.options.plan(t.endpoint, readNext()), nil }
	p, err := t.reader.Call(ctx, read, func(plan) {})
	if err != nil {
		return plan{runtime: discover.Choice{API: t.options.API, Problem: ErrSettingsHang}}
	}
	return p
}

// settingsLife is how old the settings may be when a runtime that they name is found ready.
const settingsLife = 100 * time.Millisecond

// Probe implements [probe.Prober].
func (t *Target) Probe(ctx context.Context) probe.Result {
	result := probe.Result{Fault: t.followSettings(ctx)}
	for result.Fault == nil {
		probed := t.route.Load()
		began := time.Now()
		result = probed.probe(ctx)
		if !result.Ready() || time.Since(began) < settingsLife {
			break
		}
		// The settings may have come to name another runtime while this one was silent.
		problem := t.followSettings(ctx)
		if t.route.Load() == probed {
			break
		}
		result = probe.Result{Fault: problem}
	}
	// A failed login or a stopped container knows no count, and must not take it back.
	t.restarts = max(t.restarts, t.earlierRestarts+result.Restarts)
	result.Restarts = t.restarts
	return result
}

// followSettings reads the settings again, since Colima and Docker Desktop change the context as they start.
// It returns what keeps the runtime from being known, or nil.
func (t *Target) followSettings(ctx context.Context) *fault.Error {
	wasFresh := t.isFresh
	t.isFresh = false
	if wasFresh || !t.options.dependsOnFiles(t.endpoint) {
		return t.route.Load().problem
	}

	readNext := t.options.ReadNext
	if readNext == nil {
		readNext = func() discover.Choice { return t.options.Next }
	}
	p := t.readPlan(ctx, readNext)
	// A read that was only slow, or that the end of the wait cut short, is no reason to drop the connections.
	if p.runtime.Problem == ErrSettingsHang {
		return ErrSettingsHang
	}
	if !p.isSameAs(t.plan) {
		t.Close()
		t.plan = p
		t.earlierRestarts = t.restarts
		t.route.Store(t.newRoute())
	}
	return t.route.Load().problem
}

// Reset implements [probe.Prober].
func (t *Target) Reset() {
	if prober := t.route.Load().prober; prober != nil {
		prober.Reset()
	}
}

// Close frees all that the present route holds.
func (t *Target) Close() {
	t.Reset()
	t.route.Load().close()
}

// WatchForChange implements [wait.Target].
func (t *Target) WatchForChange() <-chan struct{} {
	t.route.Load().watch()
	return t.wakeup
}

// Suspects returns the sockets whose daemons the first route's machine may be asked about now. It may be called from any goroutine.
func (t *Target) Suspects() []string {
	r := t.route.Load()
	switch {
	case r.problem != nil || cmp.Or(r.loopback, r.host) != t.firstHost:
		return nil
	case r.loopback != nil:
		return []string{"tcp://" + r.config.Sockets()[0].Address()}
	}
	return r.sockets.Suspects()
}

// Subject says how messages name the endpoint.
func (t *Target) Subject() *verdict.Subject { return &t.route.Load().subject }

// Host is the machine that the runtime is on. It is nil if that is out of reach, as over TCP.
func (t *Target) Host() *Host { return t.route.Load().host }

// Loopback is this machine if the endpoint is one of its ports, and otherwise nil. The daemon may be a process here,
// but the port may also lead on to another machine.
func (t *Target) Loopback() *Host { return t.route.Load().loopback }

// Cost implements [wait.Target].
func (t *Target) Cost() wait.Cost {
	cost := t.route.Load().cost
	cost.Commands = int(t.commands.Load())
	return cost
}

// ClientAPIVersion is DOCKER_API_VERSION, if this machine's docker CLI would talk to the endpoint.
func (t *Target) ClientAPIVersion() string { return t.route.Load().clientAPIVersion }

// Kubeadm is the config of the kubeadm that may run on the endpoint's machine, or nil.
func (t *Target) Kubeadm() *kubeadm.Config { return t.route.Load().kubeadm }
