// Package container reaches into a container through the Docker client.
package container

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Engine is a Docker API server. It keeps one connection open between requests.
type Engine struct {
	Dial func(ctx context.Context) (*dial.Conn, error)
	// Base gives requests their host and the start of their path.
	Base string

	mu         sync.Mutex
	idle       *dial.HTTP
	apiVersion string // "" until a ping has told it
}

// Close closes the idle connection. The engine can be used again.
func (e *Engine) Close() {
	if idle := e.swapIdle(nil); idle != nil {
		idle.Close()
	}
}

func (e *Engine) swapIdle(conn *dial.HTTP) *dial.HTTP {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idle, conn = conn, e.idle
	return conn
}

// reply has what the client does not pass on from a response.
type reply struct {
	header http.Header
	// body is set if the request succeeded and its reply is not a stream.
	body []byte
	// stream is the raw connection after an exec has started.
	stream net.Conn
}

// do lets request make one request with the client. Its error is a fault.
func (e *Engine) do(ctx context.Context, request func(*client.Client) error) (reply, error) {
	e.mu.Lock()
	version := e.apiVersion
	e.mu.Unlock()
	if version == "" {
		pong, err := e.doIn(ctx, "", func(docker *client.Client) error {
			_, err := docker.Ping(ctx, client.PingOptions{})
			return err
		})
		// A proxy may allow the other requests and not this one, and its refusal may have the version too.
		if version = ping.APIVersion(pong.header); pong.header == nil {
			return reply{}, err
		}
	}
	r, err := e.doIn(ctx, version, request)
	if fault.Is(err, fault.EngineUnreachable) && !hasStatus(err, http.StatusNotFound) {
		version = "" // the engine may come back as another release
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.apiVersion = version
	return r, err
}

// decode is do for a reply in JSON, of which it decodes only the fields that into has.
// The client's own types reject the whole reply if an old engine or Podman spells any field another way.
func (e *Engine) decode(ctx context.Context, into any, request func(*client.Client) error) (reply, error) {
	r, err := e.do(ctx, request)
	if r.body == nil {
		return r, err
	}
	// A field of another type is left empty, and the rest is decoded.
	if err := json.Unmarshal(r.body, into); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return r, notDocker()
	}
	return r, nil
}

func (e *Engine) doIn(ctx context.Context, version string, request func(*client.Client) error) (reply, error) {
	var r reply
	var failure error // the client would replace it with a guess
	docker, err := dockerclient.NewClient(e.Base, version, func(request *http.Request) (*http.Response, error) {
		var response *http.Response
		response, failure = e.roundTrip(request, &r)
		return response, failure
	})
	if err == nil {
		err = request(docker)
	}
	switch {
	case failure != nil:
		return r, failure
	case err != nil && r.header == nil:
		return r, unanswered(ctx, &dial.Conn{}, err)
	case err != nil:
		return r, fault.Wrapf(fault.UnknownServer, err, "%s", notDocker().Message)
	}
	return r, nil
}

// roundTrip gives the client only successful responses, and reads those that end within the size limit.
func (e *Engine) roundTrip(request *http.Request, r *reply) (*http.Response, error) {
	// The client's own attach would ignore the context, limit nothing, and be traced.
	attaches := strings.HasSuffix(request.URL.Path, "/start")
	if attaches {
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", "tcp")
	}
	conn, response, err := e.send(request)
	if err != nil {
		return nil, err
	}
	r.header = response.Header
	succeeded := response.StatusCode < http.StatusMultipleChoices
	switch {
	case succeeded && attaches:
		r.stream, response.StatusCode, response.Body = conn.Hijack(), http.StatusOK, http.NoBody
		return response, nil
	case succeeded && strings.HasSuffix(request.URL.Path, "/logs"):
		response.Body = &logBody{Reader: response.Body, conn: conn, engine: e, reusable: !response.Close}
		return response, nil
	}
	stop := conn.CloseOn(request.Context())
	body, err := dial.ReadBody(response)
	e.release(conn, stop() && err == nil && !response.Close)
	switch {
	case !succeeded:
		return nil, refusal(response, body)
	case err != nil:
		return nil, fault.Wrapf(fault.EngineUnreachable, err, "the engine's reply broke off: %s", text.Sanitize(fault.Root(err).Error()))
	}
	r.body, response.Body = body, io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// send returns a response's head. If the engine has closed the idle connection, it sends again on a new one.
func (e *Engine) send(request *http.Request) (*dial.HTTP, *http.Response, error) {
	ctx := request.Context()
	for conn := e.swapIdle(nil); ; conn = nil {
		reused := conn != nil
		if !reused {
			dialed, err := e.Dial(ctx)
			if err != nil {
				return nil, nil, err
			}
			conn = dial.NewHTTP(dialed)
		}
		attempt := request.Clone(ctx)
		if request.GetBody != nil {
			attempt.Body, _ = request.GetBody() // it is in memory
		}
		stop := conn.CloseOn(ctx)
		response, err := conn.Send(attempt)
		if stop() && err == nil {
			return conn, response, nil
		}
		if conn.Close(); !reused || ctx.Err() != nil {
			return nil, nil, unanswered(ctx, conn.Conn, err)
		}
	}
}

func (e *Engine) release(conn *dial.HTTP, reusable bool) {
	if reusable {
		conn = e.swapIdle(conn)
	}
	if conn != nil {
		conn.Close()
	}
}

// logBody gives its connection back if it has been read to its end.
type logBody struct {
	io.Reader
	conn     *dial.HTTP
	engine   *Engine
	reusable bool
	once     sync.Once
}

func (b *logBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		b.once.Do(func() { b.engine.release(b.conn, b.reusable) })
	}
	return n, err
}

func (b *logBody) Close() error {
	b.once.Do(func() { b.conn.Close() })
	return nil
}
