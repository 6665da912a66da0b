package target

import (
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// clientEngine is the engine that the caller's Docker client reaches.
type clientEngine struct {
	*base
	engine *dial.DockerEngine
}

func newDockerClient(b *base, o *Options) (variant, error) {
	if o.TLS != nil {
		return nil, fault.Newf(fault.BadOption, "a Docker client brings its own TLS settings")
	}
	engine := dial.NewDockerEngine(o.DockerClient, o.Relay, b.wakeup.Wake)
	b.subject.Name = engine.Name
	b.subject.Source = "WithDockerClient"
	b.subject.API = runtimes.Docker
	b.subject.Local = engine.Local
	if engine.Local {
		b.subject.FitHintsToThisMachine(o.Root)
	}
	b.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: engine.Socket})
	b.config.Route = engine
	return &clientEngine{base: b, engine: engine}, nil
}

func (t *clientEngine) Cost() wait.Cost { return dialerCost(t.engine.Dialing) }

func (t *clientEngine) WatchForChange() <-chan struct{} {
	t.engine.Watch()
	return t.wakeup
}

func (t *clientEngine) Close() {
	t.Reset()
	t.engine.Close()
}
