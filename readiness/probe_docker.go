package readiness

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// streamGrace is how soon a server with no events to give ends their stream.
const streamGrace = 50 * time.Millisecond

// dockerSession is a connection to a Docker API server.
type dockerSession struct {
	client *dockerapi.Client
	conn   *dial.Recorder
	// redial, if set, opens another connection to the same address.
	redial func(context.Context) (*dockerapi.Client, error)
	// events, once held, ends when the daemon does.
	events      *dockerapi.Client
	eventsEnded chan struct{}
}

func (p *prober) askDocker(ctx context.Context, address string, conn *dial.Recorder) observation {
	s := &dockerSession{client: dockerapi.NewClient(conn, p.httpBase), conn: conn}
	// A bridge would end a quiet stream as idle.
	if _, bridged := p.route.(*node.Bridge); !bridged {
		s.redial = func(ctx context.Context) (*dockerapi.Client, error) {
			conn, err := dial.One(ctx, p.route, address, dial.HTTP1)
			return dockerapi.NewClient(conn, p.httpBase), err
		}
	}
	engine, err := s.client.Ping(ctx)
	if err == nil {
		if engine.Version == "" && s.client.KeepsAlive() {
			ctx, cancel := context.WithTimeout(ctx, hedgeDelay)
			defer cancel()
			engine.Version, _ = s.client.Version(ctx) // it is ready without one too
		}
		return observation{api: Docker, runtime: engine.Name, version: engine.Version, apiVersion: engine.APIVersion, session: s}
	}
	defer s.close()
	if answer := new(dockerapi.ServerError); errors.As(err, &answer) {
		return judgeHTTP(answer, dial.IsForwarded(conn))
	}
	return unanswered(ctx, conn, dial.SpeaksHTTP1, err)
}

func judgeHTTP(answer *dockerapi.ServerError, throughProxy bool) observation {
	var seen observation
	if answer.FromDocker {
		seen.api = Docker
	}
	code, words := answer.StatusCode, strings.TrimSuffix(text.Quote(answer.Error()), ":")
	isRefusal := code == http.StatusUnauthorized || code == http.StatusForbidden || code == http.StatusProxyAuthRequired
	isFailure := code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	switch {
	case throughProxy && !answer.FromDocker && (isRefusal || isFailure):
		seen.fault = dial.ProxyRefusal(code)
		return seen
	case isRefusal:
		return seen.failed(fault.RequestForbidden, "the server refused Docker's ping with %s", words)
	case isFailure || answer.FromDocker:
		return seen.failed(fault.ServerError, "the server answered Docker's ping with %s", words)
	case code == http.StatusBadRequest && strings.Contains(answer.Message, "HTTPS"):
		// Go and nginx say it only in words.
		return seen.failed(fault.TLSExpected, "the server speaks TLS, and was asked without it: %s", words)
	}
	return seen.failed(fault.FoundStranger, "a web server that is not Docker answers here: /_ping gave no Api-Version header, and %.120s", words)
}

// hold follows the daemon's events, since a connection to a proxy, or one that is not kept alive, outlives a restart unnoticed.
func (s *dockerSession) hold(ctx context.Context) {
	if s.redial == nil {
		return
	}
	client, err := s.redial(ctx)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, hedgeDelay)
	defer cancel()
	stream, err := client.Events(ctx)
	if err != nil {
		client.Close()
		return
	}
	s.events, s.eventsEnded = client, make(chan struct{})
	go func() {
		defer close(s.eventsEnded)
		_, _ = io.Copy(io.Discard, io.LimitReader(stream, dial.MaxReply)) // any end counts
	}()
	select {
	case <-s.eventsEnded:
		s.events.Close()
		s.events = nil // this server does not stream
	case <-time.After(streamGrace):
	}
}

func (s *dockerSession) continues(ctx context.Context, _ session) bool {
	if s.events != nil {
		select {
		case <-s.eventsEnded:
			return false
		default:
		}
	}
	if s.client.KeepsAlive() {
		if _, err := s.client.Ping(ctx); err != nil {
			return false
		}
	}
	return !dial.Replaced(s.conn.Conn)
}

func (s *dockerSession) describe(ctx context.Context, facts *preflight.Runtime) (err error) {
	facts.CgroupDriver, err = s.client.CgroupDriver(ctx)
	return err
}

func (s *dockerSession) close() {
	s.client.Close()
	if s.events != nil {
		s.events.Close()
	}
}
