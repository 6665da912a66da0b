// Package cri asks a CRI runtime or containerd one question at a time, over one connection.
//
// It never dials and never retries: to wait for a runtime, use package readiness.
// A reply may be 1 MiB at most.
package cri

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/runtimewait/runtimewait/internal/dial"
)

// Client asks over a single connection, so a second answer proves that the server has not restarted.
type Client struct {
	conn net.Conn
	grpc *grpc.ClientConn
}

// NewClient takes conn over. Any TLS must be part of conn already.
func NewClient(conn net.Conn) (*Client, error) {
	unused := make(chan net.Conn, 1)
	unused <- conn
	client, err := grpc.NewClient("passthrough:///runtime",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-unused:
				return conn, nil
			default:
				return nil, net.ErrClosed
			}
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithAuthority("localhost"),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		// Only the caller's context limits the wait for a starting server's first word.
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 24 * time.Hour}),
		grpc.WithReadBufferSize(4<<10),
		grpc.WithWriteBufferSize(4<<10),
		grpc.WithMaxHeaderListSize(dial.MaxHeader),
		// The codec stays the default: naming one changes the content type, which CRI-O matches exactly.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(dial.MaxReply)))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Client{conn: conn, grpc: client}, nil
}

// Close closes the connection.
func (c *Client) Close() error {
	// The connection goes first, or gRPC would wait to say goodbye to a server that does not read.
	c.conn.Close()
	return c.grpc.Close()
}

// ServerError is an answer other than the one asked for. Any other error means that no gRPC server answered.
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
	var header, trailer metadata.MD
	err := c.grpc.Invoke(ctx, method, request, response, grpc.Header(&header), grpc.Trailer(&trailer))
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case len(header) == 0 && len(trailer) == 0:
		// A server's Unavailable and a broken connection's share a code; only the server's has metadata.
		return err
	}
	answer := status.Convert(err)
	return &ServerError{Code: answer.Code(), Message: answer.Message()}
}
