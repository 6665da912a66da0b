// Package criconn makes gRPC calls over one connection that is already open.
//
// A cri.Client is a Conn under another name. That lets the probes make calls on it, such as the
// test pod's, that are no part of the public API.
package criconn

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/runtimewait/runtimewait/internal/dial"
)

// Conn never dials and never retries.
type Conn struct {
	conn  net.Conn
	grpc  *grpc.ClientConn
	state *State
}

// State is what earlier calls have shown.
type State struct {
	// Proxied is set once a reply has had the headers of a proxy that terminates gRPC.
	Proxied atomic.Bool
	// StatusFailed is set while the latest CRI Status has given an error.
	StatusFailed atomic.Bool
}

// New takes conn over.
func New(conn net.Conn) (*Conn, error) {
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
		// Only the caller's context limits the wait for a starting server's first frame.
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 24 * time.Hour}),
		// A fixed window spares the ping with which gRPC measures the link after each reply.
		grpc.WithInitialWindowSize(dial.MaxReply),
		grpc.WithReadBufferSize(4<<10),
		grpc.WithWriteBufferSize(4<<10),
		grpc.WithMaxHeaderListSize(dial.MaxHeader),
		// The codec stays the default: naming one changes the content type, which CRI-O matches exactly.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(dial.MaxReply)))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Conn{conn: conn, grpc: client, state: new(State)}, nil
}

// State may be used from any goroutine.
func (c *Conn) State() *State { return c.state }

// Close closes the connection.
func (c *Conn) Close() error {
	// The connection goes first, or gRPC would wait to send GOAWAY to a server that does not read.
	c.conn.Close()
	return c.grpc.Close()
}

// Call makes one unary call. If the server answers with an error, that is the refusal; err means that no gRPC server answered.
func (c *Conn) Call(ctx context.Context, method string, request, response proto.Message) (refusal *status.Status, err error) {
	var header, trailer metadata.MD
	err = c.grpc.Invoke(ctx, method, request, response, grpc.Header(&header), grpc.Trailer(&trailer))
	switch {
	case err == nil:
		c.state.Proxied.Store(header["server"] != nil || header["via"] != nil)
		return nil, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(header) == 0 && len(trailer) == 0:
		// A server's Unavailable and a broken connection's share a code; only the server's has metadata.
		return nil, err
	}
	return status.Convert(err), nil
}
