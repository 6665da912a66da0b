package container

import (
	"context"
	"errors"
	"net/http"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/text"
)

// statusOf returns the status with which the engine refused a request, or 0.
func statusOf(err error) int {
	if refused := new(fault.Error); errors.As(err, &refused) {
		return refused.HTTPStatus
	}
	return 0
}

func hasStatus(err error, code int) bool { return statusOf(err) == code }

func unanswered(ctx context.Context, conn *dial.Conn, err error) *fault.Error {
	switch detected, _ := conn.Detected(); {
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

func refusal(response *http.Response, body []byte) *fault.Error {
	code := response.StatusCode
	refused := fault.Newf(fault.EngineUnreachable, "the engine answered %d%s", code, text.Suffix(text.Sanitize(dial.MessageIn(body))))
	switch refused.HTTPStatus = code; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		refused.Kind = fault.RequestForbidden
	case code < http.StatusInternalServerError && ping.APIVersion(response.Header) == "":
		return fault.Newf(fault.UnknownServer, "the engine answered %s, but not as the Docker API does%s", text.Sanitize(response.Status), text.Suffix(text.Sanitize(string(body))))
	}
	return refused
}
