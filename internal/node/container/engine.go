// Package container reaches into a container through the Docker client.
package container

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
)

// Engine is a Docker API server. It dials as needed, keeps one connection open between requests, and turns errors into faults.
type Engine struct {
	Dial func(ctx context.Context) (*dial.Conn, error)
	// Base gives requests their host and the start of their path.
	Base string

	mu         sync.Mutex
	idle       *dockerclient.Conn
	apiVersion string // "" until a ping has told it
}

// Reset closes the idle connection. The next request makes a new one.
func (e *Engine) Reset() {
	idle := e.swapIdle(nil)
	if idle != nil {
		idle.Close()
	}
}

func (e *Engine) swapIdle(conn *dockerclient.Conn) *dockerclient.Conn {
	e.mu.Lock()
	defer e.mu.Unlock()
	previous := e.idle
	e.idle = conn
	return previous
}

// release keeps conn for the next request, if it can take one.
func (e *Engine) release(conn *dockerclient.Conn) {
	if conn.KeepsAlive() {
		conn = e.swapIdle(conn)
	}
	if conn != nil {
		conn.Close()
	}
}

// do is [dockerclient.Conn.Do].
func (e *Engine) do(ctx context.Context, request dockerclient.Request) error {
	conn, _, err := e.call(ctx, func(conn *dockerclient.Conn) (dockerclient.Reply, error) { return conn.Do(ctx, request) })
	if err == nil {
		e.release(conn)
	}
	return err
}

// decode is [dockerclient.Conn.Decode]. It returns the reply's headers.
func (e *Engine) decode(ctx context.Context, into any, request dockerclient.Request) (http.Header, error) {
	conn, reply, err := e.call(ctx, func(conn *dockerclient.Conn) (dockerclient.Reply, error) { return conn.Decode(ctx, into, request) })
	if err == nil {
		e.release(conn)
	}
	return reply.Header, err
}

// attach is [dockerclient.Conn.Attach].
func (e *Engine) attach(ctx context.Context, request dockerclient.Request) (net.Conn, error) {
	var raw net.Conn
	_, _, err := e.call(ctx, func(conn *dockerclient.Conn) (reply dockerclient.Reply, err error) {
		reply, raw, err = conn.Attach(ctx, request)
		return reply, err
	})
	return raw, err
}

// stream is [dockerclient.Conn.Stream]. The stream ends with ctx.
func (e *Engine) stream(ctx context.Context, request dockerclient.Request) (io.ReadCloser, error) {
	var body io.Reader
	conn, _, err := e.call(ctx, func(conn *dockerclient.Conn) (reply dockerclient.Reply, err error) {
		reply, body, err = conn.Stream(ctx, request)
		return reply, err
	})
	if err != nil {
		return nil, err
	}
	stopClosing := context.AfterFunc(ctx, func() { conn.Close() })
	return &stream{Reader: body, conn: conn, engine: e, stopClosing: stopClosing}, nil
}

// stream is a reply's body. Closing it gives the connection back if the body has been read to its end.
type stream struct {
	io.Reader
	conn        *dockerclient.Conn
	engine      *Engine
	stopClosing func() bool
}

func (s *stream) Close() error {
	isOpen := s.stopClosing()
	if isOpen {
		s.engine.release(s.conn)
	}
	return nil
}

// exchange makes one request on a connection. It may be called a second time, with another connection.
type exchange func(*dockerclient.Conn) (dockerclient.Reply, error)

// call makes a request in the engine's API version. On success the caller owns the connection; otherwise the error is a fault.
func (e *Engine) call(ctx context.Context, request exchange) (*dockerclient.Conn, dockerclient.Reply, error) {
	version, err := e.version(ctx)
	if err != nil {
		return nil, dockerclient.Reply{}, err
	}
	conn, reply, err := e.send(ctx, version, request)
	if fault.Is(err, fault.EngineUnreachable) && !hasStatus(err, http.StatusNotFound) {
		version = "" // the engine may come back as another release
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.apiVersion = version
	return conn, reply, err
}

// version returns the engine's API version, and pings for it if it is not known.
func (e *Engine) version(ctx context.Context) (string, error) {
	e.mu.Lock()
	known := e.apiVersion
	e.mu.Unlock()
	if known != "" {
		return known, nil
	}
	conn, pong, err := e.send(ctx, "", func(conn *dockerclient.Conn) (dockerclient.Reply, error) { return conn.Ping(ctx) })
	if pong.StatusCode == 0 {
		return "", err
	}
	if err == nil {
		e.release(conn)
	}
	// A proxy may refuse the ping and allow the other requests. Its refusal may have the version too.
	return ping.APIVersion(pong.Header), nil
}

// send uses the idle connection. If there is none, or the engine has closed it, it uses a new one.
func (e *Engine) send(ctx context.Context, version string, request exchange) (*dockerclient.Conn, dockerclient.Reply, error) {
	idle := e.swapIdle(nil)
	if idle != nil {
		conn, reply, err := e.sendOn(ctx, idle, version, request)
		if reply.StatusCode != 0 || ctx.Err() != nil {
			return conn, reply, err
		}
	}
	dialed, err := e.Dial(ctx)
	if err != nil {
		return nil, dockerclient.Reply{}, err
	}
	return e.sendOn(ctx, dockerclient.New(dialed, e.Base), version, request)
}

func (e *Engine) sendOn(ctx context.Context, conn *dockerclient.Conn, version string, request exchange) (*dockerclient.Conn, dockerclient.Reply, error) {
	conn.APIVersion = version
	reply, err := request(conn)
	if failure := explain(ctx, conn.Transport(), reply, err); failure != nil {
		e.release(conn)
		return nil, reply, failure
	}
	return conn, reply, nil
}
