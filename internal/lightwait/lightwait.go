// Package lightwait is the wait behind cri.Wait and dockerapi.Wait: the same loop, probers and words as
// package readiness uses, for one socket, with no options and no diagnosis.
package lightwait

import (
	"context"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
)

const otherEndpoints = "for any other kind of endpoint, use readiness.WaitForRuntime"

// Local waits for a socket or pipe of this machine. config has the API and the openers.
// root goes before the system paths that a hint mentions.
func Local(ctx context.Context, spelled, root string, config *sockets.Config) error {
	subject := &verdict.Subject{Name: text.RedactAddress(spelled), API: config.API, Local: true}
	subject.FitHintsToThisMachine(root)
	socket, err := endpoint.Parse(spelled)
	if err != nil {
		misspelled := fault.Wrapf(fault.BadEndpoint, err, "the endpoint is not valid: %v", err)
		return invalid(subject, misspelled.WithHint("name a socket or pipe of this machine; "+otherEndpoints))
	}
	subject.Name = socket.String()
	if socket.Scheme != endpoint.Unix && socket.Scheme != endpoint.Pipe {
		notLocal := fault.Newf(fault.BadEndpoint, "this function takes only a socket or pipe of this machine")
		return invalid(subject, notLocal.WithHint(otherEndpoints))
	}
	if err := socket.CheckLocal(runtime.GOOS); err != nil {
		return invalid(subject, fault.From(err, fault.BadEndpoint))
	}
	t := &target{wakeup: wait.NewWakeup()}
	route := dial.NewLocal(t.wakeup.Wake)
	defer route.Close()
	t.watch = route.Watch
	config.Route = route
	config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: socket})
	return t.wait(ctx, subject, root, config)
}

// DockerClient waits for the engine that a caller's Docker client reaches. config has the API and the openers.
// root goes before the system paths that a hint mentions.
func DockerClient(ctx context.Context, client dial.DockerClient, root string, config *sockets.Config) error {
	if err := dial.CheckDockerClient(client); err != nil {
		return invalid(&verdict.Subject{}, fault.From(err, fault.BadOption))
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	relay := new(callback.Relay)
	relay.Open(stop)
	defer relay.Close()
	t := &target{wakeup: wait.NewWakeup()}
	engine := dial.NewDockerEngine(client, relay, t.wakeup.Wake)
	defer engine.Close()
	t.watch = engine.Watch
	config.Route = engine
	config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: engine.Socket})
	subject := &verdict.Subject{Name: engine.Name, API: config.API, OS: "linux", Local: engine.Local}
	if engine.Local {
		subject.FitHintsToThisMachine(root)
	}
	return t.wait(ctx, subject, root, config)
}

// target is a [wait.Target].
type target struct {
	probe.Prober
	wakeup wait.Wakeup
	// watch asks the route for a wake when the socket changes.
	watch func()
}

func (t *target) WatchForChange() <-chan struct{} {
	t.watch()
	return t.wakeup
}

func (*target) Cost() wait.Cost { return wait.DialCost }

func (t *target) wait(ctx context.Context, subject *verdict.Subject, root string, config *sockets.Config) error {
	config.Wake = t.wakeup.Wake
	socket := sockets.New(config)
	t.Prober = probe.Stable(probe.Timed(socket, nil, probe.DefaultTimeouts), 0, socket.HasDied)
	defer t.Reset()
	loop := wait.Config{Limiter: wait.NewLimiter([]wait.Cost{t.Cost()})}
	last := &wait.Result{Result: verdict.NotYetProbed}
	for result := range wait.Attempts(ctx, t, nil, loop) {
		last = result
	}
	if last.Ready() {
		return nil
	}
	words := subject.OfFailure(&last.Result, func() []endpoint.Endpoint { return dial.LiveSockets(root) }).String()
	if last.Final {
		return &failure{words, verdict.Causes(last.Fault)}
	}
	return &failure{words + verdict.CallersCause(ctx), verdict.Causes(last.Fault, ctx.Err(), context.Cause(ctx))}
}

func invalid(subject *verdict.Subject, f *fault.Error) error {
	return &failure{subject.Of(&probe.Result{Fault: f}).String(), verdict.Causes(f)}
}

type failure struct {
	text   string
	causes []error
}

func (f *failure) Error() string   { return f.text }
func (f *failure) Unwrap() []error { return f.causes }
