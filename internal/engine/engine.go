// Package engine reaches into a container through the Docker API.
//
// It speaks the few requests that this takes by itself: the Docker client's requirements would
// raise the versions in an importer's go.mod, and it limits no reply.
package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Engine is a Docker API server.
type Engine struct {
	Dial func(ctx context.Context) (net.Conn, error)
	// Base gives requests their host and the start of their path.
	Base string
}

// reply is a response whose body is still on its connection.
type reply struct {
	*http.Response
	conn *dial.HTTP
	// detach keeps the connection open past the request's context.
	detach func() bool
}

func (r *reply) Close() error {
	r.detach()
	return r.conn.Close()
}

// statusError is the engine's refusal of a request.
type statusError struct{ code int }

func (e statusError) Error() string { return http.StatusText(e.code) }

func hasStatus(err error, code int) bool { return errors.Is(err, statusError{code}) }

// send makes one request on a connection of its own. With upgrade, it asks for a raw stream.
func (e Engine) send(ctx context.Context, method, path string, body []byte, upgrade bool) (*reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.Base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if upgrade {
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "tcp")
	}
	conn, err := e.Dial(ctx)
	if err != nil {
		return nil, err
	}
	recorder := &dial.Recorder{Conn: conn}
	r := &reply{conn: dial.NewHTTP(recorder)}
	r.detach = r.conn.CloseOn(ctx)
	if r.Response, err = r.conn.Send(request); err != nil {
		r.Close()
		return nil, unanswered(ctx, recorder, err)
	}
	if r.StatusCode >= http.StatusMultipleChoices {
		defer r.Close()
		return nil, refusal(r.Response)
	}
	return r, nil
}

func unanswered(ctx context.Context, recorder *dial.Recorder, err error) *fault.Error {
	switch greeting, _ := recorder.Greeting(); {
	case recorder.Rejection() != nil:
		return recorder.Rejection()
	case ctx.Err() != nil:
		return fault.Newf(fault.EngineUnreachable, "the engine did not answer in time")
	case greeting != dial.Nothing && greeting != dial.SpeaksHTTP1:
		return notDocker()
	}
	return fault.Wrapf(fault.EngineUnreachable, err, "the engine did not answer: %s", text.Quote(fault.Root(err).Error()))
}

func notDocker() *fault.Error {
	return fault.Newf(fault.FoundStranger, "the engine does not speak the Docker API")
}

func refusal(response *http.Response) *fault.Error {
	body, _ := dial.ReadBody(response) // the status is enough without it
	kind := fault.EngineUnreachable
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		kind = fault.RequestForbidden
	case code < http.StatusInternalServerError && response.Header.Get("Api-Version") == "":
		return fault.Newf(fault.FoundStranger, "the engine answered %s, but not as the Docker API does: %s", text.Quote(response.Status), text.Quote(string(body)))
	}
	return fault.Wrapf(kind, statusError{response.StatusCode}, "the engine answered %d: %s", response.StatusCode, text.Quote(dial.MessageIn(body)))
}

func call[T any](ctx context.Context, e Engine, method, path string, body []byte) (T, http.Header, error) {
	var value T
	r, err := e.send(ctx, method, path, body, false)
	if err != nil {
		return value, nil, err
	}
	defer r.Close()
	data, err := dial.ReadBody(r.Response)
	if err != nil {
		return value, nil, fault.Wrapf(fault.EngineUnreachable, err, "the engine's answer broke off: %s", text.Quote(fault.Root(err).Error()))
	}
	if json.Unmarshal(data, &value) != nil {
		return value, nil, notDocker()
	}
	return value, r.Header, nil
}
