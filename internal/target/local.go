package target

import (
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// useLocal is for a socket or pipe of this machine, or several to choose from.
func (r *route) useLocal(env discover.Env, candidates ...runtimes.Socket) {
	local := dial.NewLocal(r.config.Wake)
	r.subject.Local = true
	r.subject.FitHintsToThisMachine(r.options.Root)
	r.config.Sockets = sockets.Fixed(candidates...)
	r.config.Route = local
	r.host = r.thisMachine
	r.clientAPIVersion = env.DockerAPIVersion()
	r.watch = local.Watch
	r.close = local.Close
}
