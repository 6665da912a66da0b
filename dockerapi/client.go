// Package dockerapi asks a Docker API server, dockerd or Podman, one question at a time, over one connection.
//
// It never dials and never retries: to wait for a runtime, use package readiness. Paths carry no
// API version, which every engine accepts. A reply may have 64 KiB of headers and 1 MiB of body.
package dockerapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/runtimewait/runtimewait/internal/dial"
)

// Client asks over a single connection, so a second answer proves that the server has not restarted.
// It is for one goroutine. A context that ends during a question closes the connection.
type Client struct {
	http      *dial.HTTP
	base      string
	keepAlive bool
}

// NewClient takes conn over. Any TLS must be part of conn already. base gives the requests
// their host and the start of their path; for a socket, "http://docker" will do.
func NewClient(conn net.Conn, base string) *Client {
	return &Client{http: dial.NewHTTP(conn), base: base, keepAlive: true}
}

// Close closes the connection.
func (c *Client) Close() error { return c.http.Close() }

// KeepsAlive reports whether the server will take another question on this connection.
func (c *Client) KeepsAlive() bool { return c.keepAlive }

// ServerError is an HTTP answer other than the one asked for.
type ServerError struct {
	StatusCode int
	// Message is the body, or the message in it.
	Message string
	// FromDocker says that the answer has the Docker API's Api-Version header.
	FromDocker bool
}

func (e *ServerError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.StatusCode, http.StatusText(e.StatusCode), e.Message)
}

// send returns a response's head. The connection counts as spent until the body has been read.
func (c *Client) send(ctx context.Context, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return nil, err
	}
	c.keepAlive = false
	return c.http.Send(request)
}

// get succeeds only for a 200 that has an Api-Version header: many servers say 200 to everything.
func (c *Client) get(ctx context.Context, path string) (http.Header, []byte, error) {
	defer c.http.CloseOn(ctx)()
	response, err := c.send(ctx, path)
	if err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	body, err := dial.ReadBody(response)
	c.keepAlive = err == nil && !response.Close
	fromDocker := isAPIVersion(response.Header.Get("Api-Version"))
	if response.StatusCode != http.StatusOK || !fromDocker {
		return nil, nil, &ServerError{StatusCode: response.StatusCode, Message: dial.MessageIn(body), FromDocker: fromDocker}
	}
	if err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	return response.Header, body, nil
}

func getJSON[T any](ctx context.Context, c *Client, path string) (T, error) {
	var value T
	_, body, err := c.get(ctx, path)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func isAPIVersion(s string) bool {
	major, minor, found := strings.Cut(s, ".")
	return found && major != "" && minor != "" && strings.Trim(major+minor, "0123456789") == ""
}
