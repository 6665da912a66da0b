package dockerclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
)

// Conn is one connection to a Docker API server, for one goroutine. A context that ends during a request closes it.
type Conn struct {
	// APIVersion is the server's, from the latest reply that had it. Requests carry none while it is "".
	APIVersion string

	http  *dial.HTTP
	base  string
	spent bool
}

// New takes conn over.
func New(conn *dial.Conn, base string) *Conn { return &Conn{http: dial.NewHTTP(conn), base: base} }

// Close closes the connection. Any goroutine may call it.
func (c *Conn) Close() error { return c.http.Close() }

// KeepsAlive reports whether the server will take another request on this connection.
func (c *Conn) KeepsAlive() bool { return !c.spent }

// Transport returns the connection below, which knows why a request got no reply.
func (c *Conn) Transport() *dial.Conn { return c.http.Conn }

// Request makes one request with the client.
type Request func(*client.Client) error

// Reply is the HTTP reply to a request.
type Reply struct {
	StatusCode int // 0 if there was none
	Header     http.Header
	Body       []byte
	// Truncated says that the body broke off, or is past the size limit.
	Truncated bool
}

// OK reports whether the reply is a 200 from a Docker API server: many others say 200 to everything.
func (r Reply) OK() bool { return r.StatusCode == http.StatusOK && ping.APIVersion(r.Header) != "" }

// Refused reports whether the status is a redirect or an error.
func (r Reply) Refused() bool { return r.StatusCode >= http.StatusMultipleChoices }

// Do makes the request, and reads the whole reply.
func (c *Conn) Do(ctx context.Context, request Request) (Reply, error) {
	return c.exchange(ctx, request, nil, nil)
}

// Decode is [Conn.Do] for a reply in JSON. It decodes only the fields that into has, and leaves out one of another type.
// The client's own types reject the whole reply if an old engine or Podman spells any field another way.
func (c *Conn) Decode(ctx context.Context, into any, request Request) (Reply, error) {
	reply, err := c.Do(ctx, request)
	if reply.StatusCode != http.StatusOK || reply.Truncated {
		return reply, err
	}
	err = json.Unmarshal(reply.Body, into)
	var mismatch *json.UnmarshalTypeError
	if errors.As(err, &mismatch) && mismatch.Field != "" {
		return reply, nil
	}
	return reply, err
}

// Stream is [Conn.Do] for a reply that may not end. It returns the body unread, or nil if the request was refused.
// The connection takes another request only once the body has been read to its end.
func (c *Conn) Stream(ctx context.Context, request Request) (Reply, io.Reader, error) {
	var body io.Reader
	reply, err := c.exchange(ctx, request, nil, func(response *http.Response) {
		body = &streamBody{body: response.Body, conn: c, closes: response.Close}
	})
	if reply.StatusCode != 0 {
		err = nil // the client's complaint is about the empty body, or repeats the status
	}
	return reply, body, err
}

type streamBody struct {
	body   io.Reader
	conn   *Conn
	closes bool
}

func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if errors.Is(err, io.EOF) {
		b.conn.spent = b.closes
	}
	return n, err
}

// Attach is [Conn.Do] for the start of an exec. It returns the raw connection, or nil if the request was refused.
// The client's own attach would ignore the context, limit nothing, and be traced.
func (c *Conn) Attach(ctx context.Context, request Request) (Reply, net.Conn, error) {
	var raw net.Conn
	upgrade := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"tcp"}}
	reply, err := c.exchange(ctx, request, upgrade, func(*http.Response) { raw = c.http.Hijack() })
	return reply, raw, err
}

// exchange is the one way in which a request is sent. It adds header to the client's request. If takeOver is set,
// that gets a successful response in place of the client, which sees an empty 200.
func (c *Conn) exchange(ctx context.Context, request Request, header http.Header, takeOver func(*http.Response)) (Reply, error) {
	var reply Reply
	var failure error // the client would replace it with a guess
	docker, err := newClient(c.base, c.APIVersion, func(request *http.Request) (*http.Response, error) {
		maps.Copy(request.Header, header)
		var response *http.Response
		response, reply, failure = c.roundTrip(request, takeOver)
		return response, failure
	})
	if err != nil {
		return reply, err
	}
	stopClosing := c.http.CloseOn(ctx)
	err = request(docker)
	isOpen := stopClosing()
	if !isOpen {
		c.spent = true
	}
	switch {
	case err == nil:
		return reply, nil
	case dial.Expired(ctx):
		return reply, ctx.Err()
	case failure != nil:
		return reply, failure
	}
	return reply, err
}

// roundTrip returns the response that the client is to see, and the reply as it was.
func (c *Conn) roundTrip(request *http.Request, takeOver func(*http.Response)) (*http.Response, Reply, error) {
	c.spent = true
	response, err := c.http.Send(request)
	if err != nil {
		return nil, Reply{}, err
	}
	reply := Reply{StatusCode: response.StatusCode, Header: response.Header}
	if version := ping.APIVersion(response.Header); version != "" {
		c.APIVersion = version
	}
	if takeOver != nil && !reply.Refused() {
		takeOver(response)
		return &http.Response{StatusCode: http.StatusOK, Header: response.Header, Body: http.NoBody, Request: request}, reply, nil
	}
	reply.Body, err = dial.ReadBody(response)
	if err != nil {
		reply.Truncated = true
		return nil, reply, err
	}
	c.spent = response.Close
	response.Body = io.NopCloser(bytes.NewReader(reply.Body))
	response.Header.Del("Location") // a redirect is not followed
	return response, reply, nil
}
