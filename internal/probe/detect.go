package probe

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// hedgeDelay is how long detection waits for one protocol before it tries the other alongside.
const hedgeDelay = 500 * time.Millisecond

// firstProtocol lets a socket's name choose what to try first. Only answers decide.
func (c *connections) firstProtocol(s runtimes.Socket) dial.Protocol {
	if protocol, known := c.protocols[s.Address()]; known {
		return protocol
	}
	if expectsDocker(c.config.API, s) {
		return dial.HTTP1
	}
	return dial.GRPC
}

// expectsDocker goes by the wanted API or, if that is to be detected, by the socket's name.
func expectsDocker(api string, s runtimes.Socket) bool {
	if api != "" {
		return api == runtimes.Docker
	}
	name := s.Path[strings.LastIndexByte(s.Path, '/')+1:]
	return s.IsTCP() || slices.Contains(s.APIs, runtimes.Docker) ||
		strings.HasPrefix(name, "docker") || strings.HasPrefix(name, "podman")
}

// trial is a probe in one protocol. Its connection is set, and open, only if a runtime answered.
type trial struct {
	result Result
	conn   connection
}

// detect probes in one protocol and, unless a runtime answers that, in the other on a new connection.
// A link that was slow to connect is given that much longer before the second is tried.
func (c *connections) detect(ctx context.Context, s runtimes.Socket, conn *dial.Conn, connecting time.Duration) (Result, connection) {
	if strings.HasSuffix(s.Path, ".ttrpc") && c.speaksTTRPC(ctx, s) {
		conn.Close()
		return Result{Runtime: "containerd"}.Failed(fault.FoundTTRPC, "this is containerd's ttrpc socket, which only its shims use"), nil
	}
	protocol, other := c.firstProtocol(s), dial.GRPC
	if protocol == dial.GRPC {
		other = dial.HTTP1
	}
	var delay time.Duration
	if c.config.API == "" {
		delay = hedgeDelay + 2*connecting
	}
	first, second := hedge(ctx, delay,
		func(ctx context.Context) trial { return c.try(ctx, s, conn, protocol) },
		func(ctx context.Context) trial {
			conn, err := dial.One(ctx, c.config.Route, s.Address(), other)
			if err != nil {
				return trial{result: Failure(err)}
			}
			return c.try(ctx, s, conn, other)
		})
	switch {
	case first.conn != nil:
		return first.result, first.conn
	case second.conn != nil:
		if c.config.API == "" {
			c.protocols[s.Address()] = other
		}
		return second.result, second.conn
	}
	return c.explainUnknownServer(ctx, s, first.result, second.result), nil
}

func (c *connections) try(ctx context.Context, s runtimes.Socket, conn *dial.Conn, protocol dial.Protocol) trial {
	var opened connection = newDockerConnection(c.config, s.Address(), conn)
	if protocol == dial.GRPC {
		var err error
		if opened, err = newGRPCConnection(c.config, conn); err != nil {
			return trial{result: Failure(err)}
		}
	}
	result := opened.probe(ctx)
	if result.API == "" {
		opened.close()
		return trial{result: result}
	}
	return trial{result, opened}
}

// hedge returns once one trial has found a runtime, or both have ended. The second starts when
// the first has found none or, unless delay is 0, has been silent for that long.
func hedge(ctx context.Context, delay time.Duration, tryFirst, trySecond func(context.Context) trial) (first, second trial) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hedged := make(chan trial, 1)
	var timer *time.Timer
	if delay > 0 {
		timer = time.AfterFunc(delay, func() {
			second := trySecond(ctx)
			if second.conn != nil {
				cancel()
			}
			hedged <- second
		})
	}
	first = tryFirst(ctx)
	switch started := timer != nil && !timer.Stop(); {
	case started && first.conn != nil:
		cancel()
		if loser := <-hedged; loser.conn != nil {
			loser.conn.close()
		}
	case started:
		second = <-hedged
	case first.conn == nil && ctx.Err() == nil:
		second = trySecond(ctx)
	}
	return first, second
}

// explainUnknownServer picks the more telling of two probes that found no runtime.
func (c *connections) explainUnknownServer(ctx context.Context, s runtimes.Socket, first, second Result) Result {
	switch {
	case first.maybeStarting:
		return first
	case second.maybeStarting:
		return second
	case second.Fault != nil && (second.Fault.Kind == fault.ProxyForbidden || second.Fault.Kind == fault.ProxyFailed):
		second = Result{} // many proxies forward a request, but open no tunnel to the same port
	}
	// Prefer an HTTP error to "unknown server": a proxy returns 502 while the runtime behind it starts.
	telling := []*fault.Kind{
		fault.TLSFiles, fault.TLSClientRejected, fault.TLSExpected, fault.ProxyForbidden, fault.ProxyFailed,
		fault.RequestForbidden, fault.ServerError, fault.UnknownGRPCServer, fault.UnknownServer,
	}
	for _, kind := range telling {
		for _, result := range []Result{first, second} {
			if result.Fault != nil && result.Fault.Kind == kind {
				return result
			}
		}
	}
	if c.config.SpeaksTLS != nil && first.Fault.Kind == fault.HungUp && c.config.SpeaksTLS(ctx, s.Address()) {
		return Result{}.Failed(fault.TLSExpected, speaksTLS)
	}
	return first
}

const speaksTLS = "the server speaks TLS, but the request was sent without it"

// unanswered explains a request that failed below the protocol in which it was sent.
func unanswered(ctx context.Context, conn *dial.Conn, sent dial.Detected, err error) Result {
	var result Result
	switch detected, firstBytes := conn.Detected(); {
	case conn.Rejection() != nil:
		return Result{Fault: conn.Rejection()}
	case detected == dial.SpeaksTLS:
		return result.Failed(fault.TLSExpected, speaksTLS)
	case detected == dial.SpeaksOther:
		return result.Failed(fault.UnknownServer, "the server speaks neither gRPC nor HTTP; it began with %q", firstBytes)
	case ctx.Err() != nil:
		// A web server may well ignore gRPC's preface.
		result.maybeStarting = sent == dial.SpeaksHTTP1 || detected == sent
		return result.Failed(fault.Silent, "the server accepted the connection but did not answer")
	case detected != sent, conn.Ended(), conn.Replaced():
		// A server of the other protocol is for the other trial to name.
		return result.Failed(fault.HungUp, "the server closed the connection without an answer")
	}
	return result.Failed(fault.ServerError, "the server's answer cannot be read: %s", text.Sanitize(err.Error()))
}

// speaksTTRPC sends a request, since a ttrpc server is silent to every other protocol. It hangs up on a user other than its own.
func (c *connections) speaksTTRPC(ctx context.Context, s runtimes.Socket) bool {
	const emptyRequest, responseHead = "\x00\x00\x00\x00\x00\x00\x00\x01\x01\x00", "\x00\x00\x00\x01\x02"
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
	return string(header[4:9]) == responseHead || n == 0 && ctx.Err() == nil
}
