package target

import (
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// useDockerClient is for the engine that the caller's Docker client reaches.
func (r *route) useDockerClient() error {
	o := r.options
	if o.TLS != nil {
		return fault.Newf(fault.BadOption, "a Docker client brings its own TLS settings")
	}
	engine := dial.NewDockerEngine(o.DockerClient, o.Relay, r.config.Wake)
	r.subject.Name = engine.Name
	r.subject.Source = "WithDockerClient"
	r.subject.API = runtimes.Docker
	r.subject.Local = engine.Local
	if engine.Local {
		r.subject.FitHintsToThisMachine(o.Root)
	}
	r.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: engine.Socket})
	r.config.Route = engine
	r.cost.Dialing = engine.Dialing
	r.watch = engine.Watch
	r.close = engine.Close
	return nil
}
