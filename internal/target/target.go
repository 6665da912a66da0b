// Package target turns an endpoint and the options into something that can be probed. It reads settings, and dials nothing.
package target

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// Options are the caller's choices of what to probe and how to get there.
type Options struct {
	API          string // empty to detect
	NetworkReady bool
	TestPod      bool
	StableFor    time.Duration
	// FollowRestarts is for a caller that reports every restart.
	FollowRestarts bool
	Timeouts       probe.Timeouts

	TLS          *dial.TLS
	Dialer       dial.Func
	Exec         node.ExecFunc
	ExecNode     string
	DockerClient *DockerClient
}

// DockerClient is what is used of a caller's Docker client.
type DockerClient struct {
	Dial func(context.Context) (net.Conn, error)
	// Host is the engine's address, or "" if the client does not tell.
	Host string
}

// Target is one endpoint, ready to be probed. It is never changed.
type Target struct {
	Place
	Prober probe.Prober
	// Changed delivers when there is a reason to probe before the backoff ends.
	Changed <-chan struct{}
	// Suspects returns the sockets whose daemons Node may be asked about now. It may be called from any goroutine.
	Suspects func() []string
	Hooks
}

// Place says where a target's sockets are, for messages and hints.
type Place struct {
	Name, Source string
	API          string // empty to detect
	// Discovers says that the socket is chosen among the well-known ones, and Renames that the chosen one replaces Name.
	Discovers, Renames bool
	// Local says that the sockets are this machine's.
	Local bool
	// OS is that of the machine with the sockets.
	OS string
	// Node is nil when that machine is out of reach, as over TCP.
	Node node.Node
	// Caveat is what a ready status has to admit.
	Caveat string
	// DindCertPath and ClientAPIVersion are from this machine's Docker variables, where those apply.
	DindCertPath, ClientAPIVersion string
	// Logins says that reaching the machine takes an ssh login.
	Logins bool
}

// Hooks are a target's functions. None is nil.
type Hooks struct {
	// Location ends each fault's message.
	Location func() string
	// Arm is called before each sleep, so that a change to a socket can end it.
	Arm func()
	// Commands counts those that probes have started on the node.
	Commands func() int64
	// Dialing reports whether a caller's dialer has yet to return.
	Dialing func() bool
	// Close frees everything, the prober too.
	Close func()
}

// machine is how this process reaches some machine's sockets. Each kind of endpoint has a file that makes one.
type machine struct {
	place Place
	// probe lacks the parts that come from the options.
	probe probe.Config
	hooks Hooks
	// link is set if reaching the machine takes a login.
	link probe.Link
	// gate, if set, wraps the prober in what must be true of the machine first.
	gate func(probe.Prober) probe.Prober
	// disconnect, if set, closes the connections to the machine that outlast a probe.
	disconnect func()
}

// New resolves an endpoint. Its error is a fault.
func New(spelled string, o Options) (Target, error) {
	changed := make(chan struct{}, 1)
	wake := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	m, err := resolve(spelled, o, wake)
	if err != nil {
		return Target{Place: m.place}, fault.From(err, fault.BadEndpoint)
	}

	config := m.probe
	config.API, config.Discover, config.NetworkReady = m.place.API, m.place.Discovers, o.NetworkReady
	config.FollowRestarts, config.Wake = o.FollowRestarts || o.StableFor > 0, wake
	config.HTTPBase = cmp.Or(config.HTTPBase, socketBase)
	sockets := probe.New(config)
	var prober probe.Prober = sockets
	if m.gate != nil {
		prober = m.gate(prober)
	}
	prober = probe.Timed(prober, m.link, o.Timeouts)
	if o.StableFor > 0 {
		prober = probe.Stable(prober, o.StableFor)
	}
	if o.TestPod {
		prober = probe.TestPod(prober)
	}
	prober = disconnects{prober, orNothing(m.disconnect)}

	hooks := m.hooks.complete()
	closeMachine := hooks.Close
	hooks.Close = func() {
		prober.Close()
		closeMachine()
	}
	return Target{Place: m.place, Prober: prober, Changed: changed, Suspects: sockets.Suspects, Hooks: hooks}, nil
}

// socketBase gives the Docker API's requests a host where there is none.
const socketBase = "http://docker"

func fixed(sockets ...runtimes.Socket) func() []runtimes.Socket {
	return func() []runtimes.Socket { return sockets }
}

func (h Hooks) complete() Hooks {
	h.Arm, h.Close = orNothing(h.Arm), orNothing(h.Close)
	h.Location, h.Commands, h.Dialing = orZero(h.Location), orZero(h.Commands), orZero(h.Dialing)
	return h
}

func orNothing(f func()) func() {
	if f == nil {
		return func() {}
	}
	return f
}

func orZero[T string | int64 | bool](f func() T) func() T {
	if f == nil {
		return func() (zero T) { return zero }
	}
	return f
}

// disconnects is a prober whose Close also closes the connections to its machine.
type disconnects struct {
	probe.Prober
	disconnect func()
}

func (d disconnects) Close() {
	d.Prober.Close()
	d.disconnect()
}
