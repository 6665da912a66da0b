package dockerclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/moby/moby/api/types/events"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
)

// Conn is one connection to a Docker API server, for one goroutine.
type Conn struct {
	http       *dial.HTTP
	base       string
	spent      bool
	apiVersion string // from the latest reply
}

// New takes conn over.
func New(conn *dial.Conn, base string) *Conn { return &Conn{http: dial.NewHTTP(conn), base: base} }

// Close closes the connection.
func (c *Conn) Close() error { return c.http.Close() }

// KeepsAlive reports whether the server will take another request on this connection.
func (c *Conn) KeepsAlive() bool { return !c.spent }

// Reply is the HTTP reply to a request.
type Reply struct {
	StatusCode int // 0 if there was none
	Header     http.Header
	Body       []byte
}

// OK reports whether the reply is a 200 from a Docker API server: many others say 200 to everything.
func (r Reply) OK() bool { return r.StatusCode == http.StatusOK && ping.APIVersion(r.Header) != "" }

// Do lets request make one request with the client. A context that ends meanwhile closes the connection.
func (c *Conn) Do(ctx context.Context, request func(*client.Client) error) (Reply, error) {
	var reply Reply
	err := c.exchange(ctx, request, func(response *http.Response) (err error) {
		reply = Reply{StatusCode: response.StatusCode, Header: response.Header}
		reply.Body, err = dial.ReadBody(response)
		c.spent = err != nil || response.Close
		response.Body = io.NopCloser(bytes.NewReader(reply.Body))
		return err
	})
	return reply, err
}

// Info requests /info, and decodes the fields that into has.
func (c *Conn) Info(ctx context.Context, into any) (Reply, error) {
	return c.decode(ctx, into, func(docker *client.Client) error {
		_, err := docker.Info(ctx, client.InfoOptions{})
		return err
	})
}

// Version requests /version, and decodes the fields that into has.
func (c *Conn) Version(ctx context.Context, into any) (Reply, error) {
	return c.decode(ctx, into, func(docker *client.Client) error {
		_, err := docker.ServerVersion(ctx, client.ServerVersionOptions{})
		return err
	})
}

// Events requests the daemon's own events. It is [Conn.Stream], for a stream that lasts as long as the daemon does.
func (c *Conn) Events(ctx context.Context) (Reply, io.Reader, error) {
	return c.Stream(ctx, func(docker *client.Client) error {
		return <-docker.Events(ctx, client.EventsListOptions{Filters: client.Filters{}.Add("type", string(events.DaemonEventType))}).Err
	})
}

// decode is Do for a reply in JSON, of which it decodes only the fields that into has.
// The client's own types reject the whole reply if an old engine or Podman spells any field another way.
func (c *Conn) decode(ctx context.Context, into any, request func(*client.Client) error) (Reply, error) {
	reply, err := c.Do(ctx, request)
	if reply.StatusCode == http.StatusOK && json.Valid(reply.Body) {
		err = json.Unmarshal(reply.Body, into)
	}
	return reply, err
}

// Stream is Do for a reply that does not end. It returns the body unread, and the connection takes no other request.
func (c *Conn) Stream(ctx context.Context, request func(*client.Client) error) (Reply, io.Reader, error) {
	var reply Reply
	var body io.Reader
	err := c.exchange(ctx, request, func(response *http.Response) error {
		reply = Reply{StatusCode: response.StatusCode, Header: response.Header}
		body, response.Body = response.Body, http.NoBody
		return nil
	})
	if body != nil {
		err = nil // the client found an empty body
	}
	return reply, body, err
}

func (c *Conn) exchange(ctx context.Context, request func(*client.Client) error, receive func(*http.Response) error) error {
	defer c.http.CloseOn(ctx)()
	var failure error // the client would replace it with a guess
	docker, err := NewClient(c.base, c.apiVersion, func(request *http.Request) (*http.Response, error) {
		c.spent = true
		var response *http.Response
		if response, failure = c.http.Send(request); failure == nil {
			c.apiVersion = cmp.Or(ping.APIVersion(response.Header), c.apiVersion)
			failure = receive(response)
		}
		if failure != nil {
			return nil, failure
		}
		response.Header.Del("Location") // a redirect is not followed
		return response, nil
	})
	if err == nil {
		err = request(docker)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), failure, err)
	}
	return nil
}
