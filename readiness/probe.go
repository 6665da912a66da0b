package readiness

import (
	"context"
	"io/fs"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// hedgeDelay is how long detection waits for one protocol before it tries the other alongside.
const hedgeDelay = 500 * time.Millisecond

// prober asks runtimes over connections.
type prober struct {
	route       dial.Route
	api         API // empty to detect
	needNetwork bool
	httpBase    string
	// files returns the machine's files and the server's process. It is nil if they are out of reach.
	files func(ctx context.Context, address string) (fs.FS, int)
	// answeredIn remembers each socket's protocol, to ask in that one first.
	answeredIn map[string]dial.Protocol
}

func (p *prober) askFirst(ctx context.Context, sockets []socket, _ time.Duration) ([]observation, error) {
	conn, refusals, err := p.route.Connect(ctx, addresses(sockets), p.firstProtocol(sockets[0]))
	seen := refused(refusals)
	if conn != nil {
		seen = append(seen, p.identify(ctx, sockets[len(refusals)], conn))
	}
	return seen, err
}

// firstProtocol lets a name order the questions. Only answers decide.
func (p *prober) firstProtocol(s socket) dial.Protocol {
	if protocol, known := p.answeredIn[s.Address()]; known {
		return protocol
	}
	if p.api == Docker || p.api == "" && looksLikeDocker(s) {
		return dial.HTTP1
	}
	return dial.GRPC
}

func looksLikeDocker(s socket) bool {
	name := s.Path[strings.LastIndexByte(s.Path, '/')+1:]
	return s.IsTCP() || slices.Contains(s.APIs, discover.Docker) ||
		strings.HasPrefix(name, "docker") || strings.HasPrefix(name, "podman")
}

// identify asks in one protocol and, unless a runtime answers that, in the other on a fresh connection.
func (p *prober) identify(ctx context.Context, s socket, conn net.Conn) observation {
	if strings.HasSuffix(s.Path, ".ttrpc") && p.speaksTTRPC(ctx, s) {
		conn.Close()
		return observation{runtime: "containerd"}.failed(fault.FoundTTRPC, "this is containerd's ttrpc socket, which only its shims use")
	}
	protocol := p.firstProtocol(s)
	other := dial.GRPC
	if protocol == dial.GRPC {
		other = dial.HTTP1
	}
	first, second := hedge(ctx, p.api == "",
		func(ctx context.Context) observation { return p.ask(ctx, s, conn, protocol) },
		func(ctx context.Context) observation {
			conn, err := dial.One(ctx, p.route, s.Address(), other)
			if err != nil {
				return faulty(err)
			}
			return p.ask(ctx, s, conn, other)
		})
	switch {
	case first.api != "":
		return judgeAPI(first, p.api)
	case second.api != "":
		if p.api == "" {
			p.answeredIn[s.Address()] = other
		}
		return judgeAPI(second, p.api)
	}
	return p.explainStranger(ctx, s, first, second)
}

func (p *prober) ask(ctx context.Context, s socket, conn net.Conn, protocol dial.Protocol) observation {
	if protocol == dial.GRPC {
		return p.askGRPC(ctx, &dial.Recorder{Conn: conn})
	}
	return p.askDocker(ctx, s.Address(), &dial.Recorder{Conn: conn})
}

// hedge returns once one question has found a runtime, or both have ended. The second is asked when
// the first has found none or, if early is set, has been silent for hedgeDelay.
func hedge(ctx context.Context, early bool, askFirst, askSecond func(context.Context) observation) (first, second observation) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ask := func() observation {
		seen := askSecond(ctx)
		if seen.api != "" {
			cancel()
		}
		return seen
	}
	hedged := make(chan observation, 1)
	var timer *time.Timer
	if early {
		timer = time.AfterFunc(hedgeDelay, func() { hedged <- ask() })
	}
	first = askFirst(ctx)
	switch started := early && !timer.Stop(); {
	case started && first.api != "":
		cancel()
		(<-hedged).closeSession()
	case started:
		second = <-hedged
	case first.api == "" && ctx.Err() == nil:
		second = ask()
	}
	return first, second
}

// explainStranger picks the more telling of two questions that found no runtime.
func (p *prober) explainStranger(ctx context.Context, s socket, first, second observation) observation {
	switch {
	case first.pending:
		return first
	case second.pending:
		return second
	case second.fault != nil && (second.fault.Kind == fault.ProxyForbidden || second.fault.Kind == fault.ProxyFailed):
		second = observation{} // many proxies forward a request, but open no tunnel to the same port
	}
	// An error status goes before a stranger: it may be from a proxy whose runtime is still starting.
	telling := []fault.Kind{
		fault.TLSFiles, fault.TLSClientRejected, fault.TLSExpected, fault.ProxyForbidden, fault.ProxyFailed,
		fault.RequestForbidden, fault.ServerError, fault.FoundStranger,
	}
	for _, kind := range telling {
		for _, seen := range []observation{first, second} {
			if seen.fault != nil && seen.fault.Kind == kind {
				return seen
			}
		}
	}
	if tcp, ok := p.route.(*dial.TCP); ok && tcp.TLS == nil && first.fault.Kind == fault.HungUp && tcp.SpeaksTLS(ctx, s.Address()) {
		return observation{}.failed(fault.TLSExpected, "the server speaks TLS, and was asked without it")
	}
	return first
}

// unanswered explains a question that failed below the protocol in which it was asked.
func unanswered(ctx context.Context, conn *dial.Recorder, asked dial.Greeting, err error) observation {
	var seen observation
	switch greeting, firstBytes := conn.Greeting(); {
	case conn.Rejection() != nil:
		return observation{fault: conn.Rejection()}
	case greeting == dial.SpeaksTLS:
		return seen.failed(fault.TLSExpected, "the server speaks TLS, and was asked without it")
	case greeting == dial.SpeaksOther:
		return seen.failed(fault.FoundStranger, "the server speaks neither gRPC nor HTTP; it began with %q", firstBytes)
	case ctx.Err() != nil:
		// A web server may well ignore gRPC's greeting.
		seen.pending = asked == dial.SpeaksHTTP1 || greeting == asked
		return seen.failed(fault.Silent, "the server accepted the connection but did not answer")
	case greeting != asked, conn.Ended():
		// A server of the other protocol is for the other question to name.
		return seen.failed(fault.HungUp, "the server closed the connection without an answer")
	}
	return seen.failed(fault.ServerError, "the server's answer cannot be read: %s", text.Quote(err.Error()))
}

func (p *prober) nodeFiles(ctx context.Context, address string) (fs.FS, int) {
	if p.files == nil {
		return nil, 0
	}
	return p.files(ctx, address)
}

func (p *prober) watch() {
	if local, ok := p.route.(*dial.Local); ok {
		local.Watch()
	}
}

func (p *prober) close() { p.route.Close() }
