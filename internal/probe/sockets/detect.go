package sockets

import (
	"context"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// hedgeDelay is how long detection waits for one protocol before it tries the other alongside.
const hedgeDelay = 500 * time.Millisecond

// trial is a probe in one protocol on a new connection.
type trial struct {
	result probe.Result
	// conn is set, and open, only if a runtime answered.
	conn Connection
	// maybeStarting marks a silence that may be a starting runtime's.
	maybeStarting bool
}

// detect probes in the likelier protocol. Unless a runtime answers that, it tries the other on a new connection.
// connecting is how long conn took to open.
func (c *connections) detect(ctx context.Context, s runtimes.Socket, conn *dial.Conn, connecting time.Duration) trial {
	if strings.HasSuffix(s.Path, ".ttrpc") && c.speaksTTRPC(ctx, s) {
		conn.Close()
		return trial{result: probe.Result{Runtime: "containerd"}.Failed(fault.FoundTTRPC, "this is containerd's ttrpc socket, which only its shims use")}
	}
	protocol := c.firstProtocol(s)
	tryFirst := func(ctx context.Context) trial { return c.try(ctx, s, conn, protocol) }
	trySecond := func(ctx context.Context) trial { return c.tryOther(ctx, s, conn, otherThan(protocol)) }
	// A link that was slow to connect is slow to answer too.
	delay := hedgeDelay + 2*connecting
	if c.config.API != "" {
		delay = math.MaxInt64 // only the wanted API can be ready, so its silence is the result
	}
	first, second := hedge(ctx, delay, tryFirst, trySecond)
	switch {
	case first.conn != nil:
		return first
	case second.conn != nil:
		return second
	}
	return trial{result: c.explainUnknownServer(ctx, s, first, second)}
}

func (c *connections) try(ctx context.Context, s runtimes.Socket, conn *dial.Conn, protocol dial.Protocol) trial {
	open := c.config.OpenHTTP
	if protocol == dial.GRPC {
		open = c.config.OpenGRPC
	}
	opened, err := open(c.config, s.Address(), conn)
	if err != nil {
		return trial{result: probe.Failure(err)}
	}
	result := opened.Probe(ctx)
	if result.Answered() {
		return trial{result: result, conn: opened}
	}
	opened.Close()
	// A web server may well ignore gRPC's preface, so that silence counts only after an HTTP/2 greeting.
	detected, _ := conn.Detected()
	understood := protocol == dial.HTTP1 || detected == dial.SpeaksHTTP2
	return trial{result: result, maybeStarting: result.Fault.Kind == fault.Silent && understood}
}

// firstProtocol only chooses what to try first. Answers decide.
func (c *connections) firstProtocol(s runtimes.Socket) dial.Protocol {
	if ExpectsDocker(c.config.API, s) {
		return dial.HTTP1
	}
	return dial.GRPC
}

func otherThan(protocol dial.Protocol) dial.Protocol {
	if protocol == dial.GRPC {
		return dial.HTTP1
	}
	return dial.GRPC
}

// ExpectsDocker goes by the wanted API or, if that is to be detected, by the socket's name.
func ExpectsDocker(api string, s runtimes.Socket) bool {
	if api != "" {
		return api == runtimes.Docker
	}
	name := s.Path[strings.LastIndexByte(s.Path, '/')+1:]
	return s.IsTCP() || slices.Contains(s.APIs, runtimes.Docker) ||
		strings.HasPrefix(name, "docker") || strings.HasPrefix(name, "podman")
}

// tryOther is the second trial. firstConn is the connection of the first.
func (c *connections) tryOther(ctx context.Context, s runtimes.Socket, firstConn *dial.Conn, protocol dial.Protocol) trial {
	if protocol == dial.GRPC && c.config.OpenGRPC == nil {
		// A gRPC server greets every client, so the first trial has already shown whether this is one.
		if detected, _ := firstConn.Detected(); detected == dial.SpeaksHTTP2 {
			return trial{result: probe.Result{}.Failed(fault.FoundCRI, "a server answers here with gRPC, but not with the %s API", c.config.API)}
		}
		return trial{}
	}
	conn, err := dial.One(ctx, c.config.Route, s.Address(), protocol)
	if err != nil {
		return trial{result: probe.Failure(err)}
	}
	return c.try(ctx, s, conn, protocol)
}

// hedge makes the second trial when the first has found no runtime, or has been silent for delay.
// A trial that finds a runtime cancels the other.
func hedge(ctx context.Context, delay time.Duration, tryFirst, trySecond func(context.Context) trial) (first, second trial) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hedged := make(chan trial, 1)
	timer := time.AfterFunc(delay, func() {
		var second trial
		defer func() { hedged <- second }() // a caller's TLS callback may end this goroutine
		second = trySecond(ctx)
		if second.conn != nil {
			cancel()
		}
	})
	first = tryFirst(ctx)
	secondHasStarted := !timer.Stop()
	switch {
	case secondHasStarted && first.conn != nil:
		cancel()
		if loser := <-hedged; loser.conn != nil {
			loser.conn.Close()
		}
	case secondHasStarted:
		second = <-hedged
	case first.conn == nil && ctx.Err() == nil:
		second = trySecond(ctx)
	}
	return first, second
}

// mostTelling orders the faults of two trials. An HTTP error goes before "unknown server",
// because a proxy returns 502 while the runtime behind it starts.
var mostTelling = []*fault.Kind{
	fault.TLSFiles, fault.TLSClientRejected, fault.TLSExpected, fault.ProxyForbidden, fault.ProxyFailed,
	fault.RequestForbidden, fault.ServerError, fault.FoundCRI, fault.UnknownGRPCServer, fault.UnknownServer,
}

// explainUnknownServer picks the more telling of two trials that found no runtime.
func (c *connections) explainUnknownServer(ctx context.Context, s runtimes.Socket, first, second trial) probe.Result {
	switch {
	case first.maybeStarting:
		return first.result
	case second.maybeStarting:
		return second.result
	case ctx.Err() != nil && fault.Has(first.result.Fault, fault.UnknownGRPCServer):
		// Docker 29 answers gRPC too, so without the second trial nothing shows that this is no runtime.
		return probe.Result{}.Failed(fault.Silent, "the server did not answer in time to show which API it serves")
	case fault.Has(second.result.Fault, fault.ProxyForbidden, fault.ProxyFailed):
		second = trial{} // many proxies forward a request, but open no tunnel to the same port
	}
	for _, kind := range mostTelling {
		for _, result := range []probe.Result{first.result, second.result} {
			if fault.Has(result.Fault, kind) {
				return result
			}
		}
	}
	if c.config.SpeaksTLS != nil && first.result.Fault.Kind == fault.HungUp && c.config.SpeaksTLS(ctx, s.Address()) {
		return probe.Result{}.Failed(fault.TLSExpected, SpeaksTLS)
	}
	return first.result
}

// SpeaksTLS is the message for a plain request to a TLS port.
const SpeaksTLS = "the server speaks TLS, but the request was sent without it"

// Unanswered explains a request that failed with err below the protocol in which it was sent.
func Unanswered(ctx context.Context, conn *dial.Conn, sent dial.Detected, err error) probe.Result {
	var result probe.Result
	switch detected, firstBytes := conn.Detected(); {
	case conn.Rejection() != nil:
		return probe.Result{Fault: conn.Rejection()}
	case detected == dial.SpeaksTLS:
		return result.Failed(fault.TLSExpected, SpeaksTLS)
	case detected == dial.SpeaksOther:
		return result.Failed(fault.UnknownServer, "the server speaks neither gRPC nor HTTP; it began with %q", text.RedactHead(firstBytes))
	case ctx.Err() != nil:
		return result.Failed(fault.Silent, "the server accepted the connection but did not answer")
	case detected != sent, conn.Ended(), conn.Replaced():
		// If the server speaks the other protocol, the other trial names it.
		return result.Failed(fault.HungUp, "the server closed the connection without an answer")
	}
	return result.Failed(fault.ServerError, "the server's answer cannot be read: %s", text.Sanitize(err.Error()))
}

// speaksTTRPC sends a ttrpc request, since a ttrpc server is silent to every other protocol.
func (c *connections) speaksTTRPC(ctx context.Context, s runtimes.Socket) bool {
	const (
		emptyRequest = "\x00\x00\x00\x00\x00\x00\x00\x01\x01\x00"
		responseHead = "\x00\x00\x00\x01\x02"
	)
	conn, err := dial.One(ctx, c.config.Route, s.Address(), dial.Stream)
	if err != nil {
		return false
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, hedgeDelay)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = io.WriteString(conn, emptyRequest) // reading tells whether it hung up
	header := make([]byte, len(emptyRequest))
	n, _ := io.ReadFull(conn, header)
	// containerd's ttrpc server hangs up at once on a user other than its own.
	hungUp := n == 0 && ctx.Err() == nil
	return string(header[4:9]) == responseHead || hungUp
}
