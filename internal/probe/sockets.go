package probe

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// Config says where a machine's sockets are and how to probe them.
type Config struct {
	API          string // empty to detect
	NetworkReady bool
	// FollowRestarts spends a connection, where one is needed, to notice a restart between two probes.
	FollowRestarts bool

	// Sockets returns the socket to probe or, with Discover, those to choose from. A probe can change it,
	// by reading a node's crictl.yaml.
	Sockets  func() []runtimes.Socket
	Discover bool

	// Route connects to the sockets. It is nil if only Tools can be used.
	Route dial.Route
	// ThroughCommands says that each of Route's connections is a command on a node.
	ThroughCommands bool
	// HTTPBase gives Docker's requests their host and the start of their path.
	HTTPBase string
	// SpeaksTLS, if set, tells whether a server that hangs up on plain requests wants TLS.
	SpeaksTLS func(ctx context.Context, address string) bool

	// Tools, if set, is the node whose crictl, ctr and docker are used where Route cannot be.
	Tools        node.Node
	CrictlConfig *node.ConfigFile

	// Wake is called when a daemon closes a kept connection.
	Wake func()
}

// method is a way to probe a machine's sockets.
type method interface {
	// probeFirst probes sockets in order, and stops at the first that accepts, or sooner. It returns a result
	// for each that it tried, or an error if the machine was not reached. Before it waits for an answer, it calls found.
	probeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]Result, error)
	close()
}

// Machine is the prober of one machine's sockets. It chooses among them, and counts restarts.
type Machine struct {
	config   Config
	method   method
	restarts restartCounter
	// ready is the socket that the previous probe found ready. It stays chosen for as long as it is.
	ready    []runtimes.Socket
	suspects atomic.Pointer[[]string]
}

// New returns a prober that has dialed nothing yet.
func New(config Config) *Machine {
	m := &Machine{config: config}
	switch {
	case config.Route == nil:
		m.method = newTools(config)
	case config.Tools == nil:
		m.method = newConnections(config)
	default:
		m.method = &withFallback{connections: newConnections(config), tools: newTools(config)}
	}
	return m
}

// Suspects returns the socket that is being probed or was last, or all of them if none exists. It is nil
// while the machine is out of reach. It may be called from any goroutine.
func (m *Machine) Suspects() []string {
	if suspects := m.suspects.Load(); suspects != nil {
		return *suspects
	}
	return nil
}

func (m *Machine) suspect(sockets ...runtimes.Socket) {
	addresses := runtimes.Addresses(sockets)
	m.suspects.Store(&addresses)
}

// Probe implements [Prober].
func (m *Machine) Probe(ctx context.Context) Result {
	sockets := m.config.Sockets()
	result := m.probe(ctx, sockets)
	if now := m.config.Sockets(); now[0].Endpoint != sockets[0].Endpoint {
		m.ready = nil
		result = m.probe(ctx, now)
	}
	result.Restarts = m.restarts.count
	return result
}

// Close implements [Prober].
func (m *Machine) Close() {
	m.method.close()
	m.suspects.Store(nil)
}

// probe tries the sockets in order. The first ready one wins, and one that is starting holds back those after it.
func (m *Machine) probe(ctx context.Context, sockets []runtimes.Socket) Result {
	remaining := sockets
	if m.ready != nil {
		others := slices.DeleteFunc(slices.Clone(sockets), func(s runtimes.Socket) bool { return s.Endpoint == m.ready[0].Endpoint })
		remaining, m.ready = slices.Concat(m.ready, others), nil
	}
	var tried []Result
	for len(remaining) > 0 {
		results, err := m.method.probeFirst(ctx, remaining, func(s runtimes.Socket) { m.suspect(s) })
		if err != nil {
			m.suspects.Store(nil)
			return Failure(err)
		}
		for _, result := range results {
			result.Socket, remaining = remaining[0], remaining[1:]
			m.restarts.observe(result)
			if result.Ready() {
				m.ready = []runtimes.Socket{result.Socket}
			}
			if !m.config.Discover || result.Ready() {
				m.suspect(result.Socket)
				return result
			}
			if tried = append(tried, result); isStarting(result) {
				return m.summarize(tried, result)
			}
		}
	}
	existing := slices.DeleteFunc(slices.Clone(tried), isMissing)
	if len(existing) == 0 {
		m.suspect(sockets...)
		missing := runtimes.Addresses(sockets)
		cause := &fs.PathError{Op: "stat", Path: strings.Join(missing, ", "), Err: fs.ErrNotExist}
		return Result{Fault: fault.Wrapf(fault.NoWellKnownSocket, cause, "none of the well-known sockets exists"), Missing: missing}
	}
	// Giving up early needs every socket that exists to have a permanent fault.
	hopeful := slices.IndexFunc(existing, func(r Result) bool { return !r.Fault.Kind.Permanent() })
	return m.summarize(tried, existing[max(hopeful, 0)])
}

func isMissing(r Result) bool { return r.Fault.Kind == fault.SocketMissing }

func isStarting(r Result) bool {
	switch r.Fault.Kind.Reason {
	case "NoAnswer", "Initializing", "ServerError", "RuntimeNotReady", "NetworkNotReady":
		return true
	}
	return false
}

// summarize adds to chosen what else was tried.
func (m *Machine) summarize(tried []Result, chosen Result) Result {
	m.suspect(chosen.Socket)
	var others []string
	for _, r := range tried {
		switch {
		case isMissing(r):
			chosen.Missing = append(chosen.Missing, r.Socket.Address())
		case r.Socket.Endpoint != chosen.Socket.Endpoint:
			others = append(others, r.Socket.Address()+": "+string(r.Fault.Kind.Reason))
		}
	}
	if others != nil {
		summary := *chosen.Fault
		summary.Message += " (also tried " + strings.Join(others, "; ") + ")"
		chosen.Fault = &summary
	}
	return chosen
}

// withFallback probes a node over connections, and turns to its tools if it has nothing to bridge with.
type withFallback struct {
	connections, tools method
	noBridge           bool
}

func (f *withFallback) probeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]Result, error) {
	if !f.noBridge {
		results, err := f.connections.probeFirst(ctx, sockets, found)
		if f.noBridge = fault.Is(err, fault.NoBridge); !f.noBridge {
			return results, err
		}
	}
	results, err := f.tools.probeFirst(ctx, sockets, found)
	// A node that is being provisioned may get either.
	f.noBridge = !slices.ContainsFunc(results, func(r Result) bool { return r.Fault != nil && r.Fault.Kind == fault.NoTool })
	return results, err
}

func (f *withFallback) close() {
	f.connections.close()
	f.tools.close()
}
