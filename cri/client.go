// Package cri sends a CRI runtime or containerd one request at a time, over one connection.
//
// It never dials and never retries: to wait for a runtime, use package readiness.
// A reply may be 1 MiB at most.
package cri

import (
	"context"
	"errors"
	"net"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/runtimewait/runtimewait/internal/criconn"
)

// Client uses a single connection, so a second reply proves that the server has not restarted.
type Client criconn.Conn

// NewClient takes conn over. Any TLS must be part of conn already.
func NewClient(conn net.Conn) (*Client, error) {
	c, err := criconn.New(conn)
	return (*Client)(c), err
}

func (c *Client) connection() *criconn.Conn { return (*criconn.Conn)(c) }

// Close closes the connection.
func (c *Client) Close() error { return c.connection().Close() }

// ServerError is an error that the server answered with. Any other error means that no gRPC server answered.
type ServerError struct {
	Code    codes.Code
	Message string
}

func (e *ServerError) Error() string { return e.Code.String() + ": " + e.Message }

func isUnimplemented(err error) bool {
	var answer *ServerError
	return errors.As(err, &answer) && answer.Code == codes.Unimplemented
}

func (c *Client) call(ctx context.Context, method string, request, response proto.Message) error {
	refusal, err := c.connection().Call(ctx, method, request, response)
	if refusal != nil {
		return &ServerError{Code: refusal.Code(), Message: refusal.Message()}
	}
	return err
}
