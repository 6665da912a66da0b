package container

import (
	"context"
	"errors"
	"net/http"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/text"
)

// statusOf returns the status with which the engine refused a request, or 0.
func statusOf(err error) int {
	var refused *fault.Error
	if errors.As(err, &refused) {
		return refused.HTTPStatus
	}
	return 0
}

func hasStatus(err error, code int) bool { return statusOf(err) == code }

// explain returns the fault in how a request went, or nil if it succeeded.
func explain(ctx context.Context, conn *dial.Conn, reply dockerclient.Reply, err error) *fault.Error {
	switch {
	case reply.Refused():
		return refusal(reply)
	case err == nil:
		return nil
	case reply.StatusCode == 0, ctx.Err() != nil:
		return unanswered(ctx, conn, err)
	case reply.Truncated:
		return fault.Wrapf(fault.EngineUnreachable, err, "the engine's reply broke off: %s", text.Sanitize(fault.Root(err).Error()))
	}
	return notDocker()
}

func unanswered(ctx context.Context, conn *dial.Conn, err error) *fault.Error {
	detected, _ := conn.Detected()
	switch {
	case conn.Rejection() != nil:
		return conn.Rejection()
	case ctx.Err() != nil:
		return fault.Newf(fault.EngineUnreachable, "the engine did not answer in time")
	case detected != dial.Nothing && detected != dial.SpeaksHTTP1:
		return notDocker()
	}
	return fault.Wrapf(fault.EngineUnreachable, err, "the engine did not answer: %s", text.Sanitize(fault.Root(err).Error()))
}

func notDocker() *fault.Error {
	return fault.Newf(fault.UnknownServer, "the engine does not speak the Docker API")
}

func refusal(reply dockerclient.Reply) *fault.Error {
	code := reply.StatusCode
	words := text.Suffix(text.Sanitize(dial.MessageIn(reply.Body)))
	kind := fault.EngineUnreachable
	switch {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		kind = fault.RequestForbidden
	case code < http.StatusInternalServerError && ping.APIVersion(reply.Header) == "":
		return fault.Newf(fault.UnknownServer, "the engine answered %d %s, but not as the Docker API does%s", code, http.StatusText(code), words)
	}
	refused := fault.Newf(kind, "the engine answered %d%s", code, words)
	refused.HTTPStatus = code
	return refused
}
