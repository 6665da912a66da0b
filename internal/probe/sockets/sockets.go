// Package sockets probes one machine's sockets. It chooses among them, detects the protocol, keeps the connection
// on which a runtime has answered, and counts restarts. The protocols themselves are passed in.
package sockets

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// Config says where a machine's sockets are and how to probe them.
type Config struct {
	API          string // empty to detect
	NetworkReady bool
	// FollowRestarts spends a connection, where one is needed, to notice a restart between two probes.
	FollowRestarts bool

	// Sockets returns the socket to probe, or several to choose from. A probe can change it, by reading a node's settings.
	Sockets func() []runtimes.Socket
	// OnlyOne makes it a fault that several of them accept connections, as it is for kubeadm.
	OnlyOne bool
	// AlsoAwaited are Docker's sockets. While one of them is starting, no other runtime is ready.
	AlsoAwaited []runtimes.Socket
	// KubeadmTimeout, if not 0, is how soon a ready runtime has to answer each of CRI's first calls over gRPC.
	KubeadmTimeout time.Duration

	// Route connects to the sockets. It is nil if only Tools can be used.
	Route dial.Route
	// ThroughCommands says that each of Route's connections is a command on a node.
	ThroughCommands bool
	// OpenGRPC and OpenHTTP speak the two protocols. OpenGRPC is nil in a program that does not link gRPC.
	OpenGRPC, OpenHTTP Opener
	// HTTPBase gives Docker's requests their host and the start of their path. It is empty for a socket.
	HTTPBase string
	// SpeaksTLS, if set, tells whether a server that hangs up on plain requests wants TLS.
	SpeaksTLS func(ctx context.Context, address string) bool

	// Tools, if set, probes through a node's own crictl, ctr and docker where Route cannot be used.
	Tools Method

	// Wake is called when a daemon closes a kept connection.
	Wake func()
}

// Fixed returns a [Config.Sockets] that never changes.
func Fixed(sockets ...runtimes.Socket) func() []runtimes.Socket {
	return func() []runtimes.Socket { return sockets }
}

// BaseURL is what the paths of Docker's requests are added to.
func (c *Config) BaseURL() string { return cmp.Or(c.HTTPBase, "http://docker") }

// Method is a way to probe a machine's sockets: over connections, or through its tools.
type Method interface {
	// ProbeFirst probes sockets in order, and stops at the first that accepts, or sooner. It returns a result
	// for each that it tried, or an error if the machine was not reached. Before it waits for an answer, it calls found.
	ProbeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]probe.Result, error)
	Reset()
}

// Prober is the [probe.Prober] of one machine's sockets.
type Prober struct {
	config    *Config
	method    Method
	histories map[endpoint.Endpoint]history
	// ready is the socket that the previous probe found ready. It stays chosen for as long as it is.
	ready    endpoint.Endpoint
	suspects atomic.Pointer[[]runtimes.Socket]
}

// New returns a prober that has dialed nothing yet.
func New(config *Config) *Prober {
	p := &Prober{config: config, histories: map[endpoint.Endpoint]history{}}
	switch {
	case config.Route == nil:
		p.method = config.Tools
	case config.Tools == nil:
		p.method = &connections{config: config}
	default:
		p.method = &withFallback{connections: &connections{config: config}, tools: config.Tools}
	}
	return p
}

// Probe implements [probe.Prober].
func (p *Prober) Probe(ctx context.Context) probe.Result {
	sockets := p.config.Sockets()
	result := p.probe(ctx, sockets)
	// That probe may have read a node's settings that name another socket.
	now := p.config.Sockets()
	hasChanged := now[0].Endpoint != sockets[0].Endpoint || len(now) != len(sockets)
	if hasChanged && p.ready != now[0].Endpoint {
		p.ready = endpoint.Endpoint{}
		sockets = now
		result = p.probe(ctx, sockets)
	}
	if p.config.OnlyOne && accepted(result) && (result.Ready() || ctx.Err() == nil) {
		result = p.requireOnlyOne(ctx, sockets, result)
	}
	if p.config.AlsoAwaited != nil && result.Ready() && result.API != runtimes.Docker {
		result = p.awaitDocker(ctx, sockets, result)
	}
	for _, h := range p.histories {
		result.Restarts += h.restarts
	}
	return result
}

// Reset implements [probe.Prober].
func (p *Prober) Reset() { p.method.Reset() }

// HasDied reports whether a daemon is known to have died on a socket during this prober's life, or before it.
func (p *Prober) HasDied(socket endpoint.Endpoint) bool { return p.histories[socket].died }

// Suspects returns the socket that is being probed or was last, or all of them if none exists. It is nil
// while the machine is out of reach. It may be called from any goroutine.
func (p *Prober) Suspects() []string {
	if suspects := p.suspects.Load(); suspects != nil {
		return runtimes.Addresses(*suspects)
	}
	return nil
}

func (p *Prober) suspect(socket runtimes.Socket) { p.suspects.Store(&[]runtimes.Socket{socket}) }

func (p *Prober) observe(result *probe.Result) {
	h := p.histories[result.Socket]
	h.observe(result)
	p.histories[result.Socket] = h
}

// probe tries the sockets in order. The first ready one wins, and one that is starting holds back those after it.
func (p *Prober) probe(ctx context.Context, sockets []runtimes.Socket) probe.Result {
	remaining := withFirst(sockets, p.ready)
	p.ready = endpoint.Endpoint{}
	var tried []probe.Result
	for len(remaining) > 0 {
		results, err := p.method.ProbeFirst(ctx, remaining, p.suspect)
		if err != nil {
			p.suspects.Store(nil)
			failure := probe.Failure(err)
			// It counts for the first socket, as the answer does on a route that chooses the daemon itself.
			p.observe(&probe.Result{Socket: remaining[0].Endpoint, Fault: failure.Fault})
			return failure
		}
		for i, result := range results {
			result.Socket = remaining[i].Endpoint
			p.observe(&result)
			if result.Ready() {
				p.ready = result.Socket
			}
			if len(sockets) == 1 || result.Ready() {
				p.suspect(remaining[i])
				return result
			}
			tried = append(tried, result)
			if isStarting(result) {
				return p.choose(tried, result)
			}
		}
		remaining = remaining[len(results):]
	}
	return p.chooseAmongFailures(sockets, tried)
}
