package readiness

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// dockerSession is a connection to a Docker API server.
type dockerSession struct {
	client *dockerapi.Client
	conn   *dial.Recorder
}

func (p *prober) askDocker(ctx context.Context, conn *dial.Recorder) observation {
	s := &dockerSession{client: dockerapi.NewClient(conn, p.httpBase), conn: conn}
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

func (s *dockerSession) continues(ctx context.Context, _ session) bool {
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

func (s *dockerSession) close() { s.client.Close() }
