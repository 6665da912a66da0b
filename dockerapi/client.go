// Package dockerapi waits for dockerd or Podman, through the Docker client that a program already has.
// [Wait] is all that most programs need:
//
//	ctx, cancel := context.WithTimeout(ctx, time.Minute)
//	defer cancel()
//	err := dockerapi.Wait(ctx, dockerClient)
//
// The package links no gRPC. For discovery, CRI, options and diagnosis, use package readiness.
// [Client] sends single requests, for a program that has a loop of its own.
package dockerapi

import (
	"fmt"
	"net"
	"net/http"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/dockerclient"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
)

// Client sends one request at a time. It never dials and never retries, so a second reply proves that the server
// has not restarted. It is for one goroutine. A context that ends during a request closes the connection.
//
// After the first reply, requests carry the server's API version, however old. A reply may have 64 KiB of headers and 1 MiB of body.
type Client struct{ conn *dockerclient.Conn }

// NewClient takes conn over. Any TLS must be part of conn already. base gives the requests
// their host and the start of their path; for a socket, "http://docker" will do.
func NewClient(conn net.Conn, base string) *Client {
	return &Client{dockerclient.New(&dial.Conn{Conn: conn}, base)}
}

// Close closes the connection.
func (c *Client) Close() error { return c.conn.Close() }

// KeepsAlive reports whether the server will take another request on this connection.
func (c *Client) KeepsAlive() bool { return c.conn.KeepsAlive() }

// ServerError is an HTTP reply other than a 200 from a Docker API server.
type ServerError struct {
	StatusCode int
	// Message is the body, or the message in it.
	Message string
	// FromDocker says that the reply has the Docker API's Api-Version header.
	FromDocker bool
}

func (e *ServerError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.StatusCode, http.StatusText(e.StatusCode), e.Message)
}

// refusal returns a [ServerError] for a reply other than a Docker API server's 200, and otherwise err.
func refusal(reply dockerclient.Reply, err error) error {
	if reply.StatusCode != 0 && !reply.OK() {
		return &ServerError{StatusCode: reply.StatusCode, Message: dial.MessageIn(reply.Body), FromDocker: ping.APIVersion(reply.Header) != ""}
	}
	return err
}
