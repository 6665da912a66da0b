package target

import (
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// local is a socket or pipe of this machine, or its well-known ones.
type local struct {
	*base
	route *dial.Local
	host  *Host
}

func newLocal(b *base, o *Options, candidates ...runtimes.Socket) *local {
	t := &local{base: b, route: dial.NewLocal(b.wakeup.Wake), host: o.thisMachine()}
	b.subject.Local = true
	b.subject.FitHintsToThisMachine(o.Root)
	b.config.Sockets = sockets.Fixed(candidates...)
	b.config.Route = t.route
	return t
}

func (t *local) WatchForChange() <-chan struct{} {
	t.route.Watch()
	return t.wakeup
}

func (t *local) Host() *Host { return t.host }

func (*local) ClientAPIVersion() string { return discover.DockerAPIVersion() }

func (t *local) Close() {
	t.Reset()
	t.route.Close()
}
