package crigrpc

import (
	"cmp"
	"context"
	"net"
	"sync/atomic"
	"time"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// Client makes gRPC calls over one connection that is already open. It never dials and never retries:
// a channel that redials serves its cached error until its own backoff ends, and turns the cause into a string.
type Client struct {
	conn net.Conn
	grpc *grpc.ClientConn
	// proxied is set while the latest reply has had the headers of a proxy that terminates gRPC.
	proxied atomic.Bool
}

// NewClient takes conn over.
func NewClient(conn net.Conn) (*Client, error) {
	var used atomic.Bool
	dialOnce := func(context.Context, string) (net.Conn, error) {
		if used.Swap(true) {
			return nil, net.ErrClosed
		}
		return conn, nil
	}
	client, err := grpc.NewClient("passthrough:///runtime",
		grpc.WithContextDialer(dialOnce),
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
	return &Client{conn: conn, grpc: client}, nil
}

// Close closes the connection.
func (c *Client) Close() error {
	// gRPC waits for seconds to send GOAWAY to a server that does not read. Closing the connection first would stop that too,
	// but gRPC would then handle it as a failure, which costs more than all the rest of closing.
	const patience = 2 * time.Millisecond
	defer time.AfterFunc(patience, func() { c.conn.Close() }).Stop()
	defer c.conn.Close()
	return c.grpc.Close()
}

// call makes one unary call. Its error is a [criprobe.ServerError] if a gRPC server answered.
func (c *Client) call(ctx context.Context, method string, request, response proto.Message) error {
	return c.send(ctx, method, request).receive(ctx, response)
}

// pending is a unary call that has been sent. Unless it is received, it lasts until its context ends.
type pending struct {
	client *Client
	stream grpc.ClientStream
	err    error
}

// send does not wait for the answer, so that several calls can be under way at once.
func (c *Client) send(ctx context.Context, method string, request proto.Message) pending {
	stream, err := c.grpc.NewStream(ctx, &grpc.StreamDesc{}, method)
	if err == nil {
		err = stream.SendMsg(request)
	}
	return pending{client: c, stream: stream, err: err}
}

// receive waits for the answer. Its error is a [criprobe.ServerError] if a gRPC server answered with one.
func (p pending) receive(ctx context.Context, response proto.Message) error {
	if p.err != nil {
		return cmp.Or(contextErr(ctx, p.err), p.err)
	}
	err := p.stream.RecvMsg(response)
	header, _ := p.stream.Header() // without one it is nil
	if err == nil {
		p.client.proxied.Store(header["server"] != nil || header["via"] != nil)
		return nil
	}
	if ended := contextErr(ctx, err); ended != nil {
		return ended
	}
	if len(header) == 0 && len(p.stream.Trailer()) == 0 {
		// A server's Unavailable and a broken connection's share a code; only the server's has metadata.
		return err
	}
	refusal := status.Convert(err)
	return &criprobe.ServerError{Code: refusal.Code(), Message: refusal.Message()}
}

// contextErr returns ctx's error if its end may be what made a call fail with err. gRPC tells the server the deadline,
// and the server or a proxy may then give up a little early, by its own clock.
func contextErr(ctx context.Context, err error) error {
	const early = 20 * time.Millisecond
	end, hasDeadline := ctx.Deadline()
	gaveUp := status.Code(err) == codes.DeadlineExceeded || status.Code(err) == codes.Canceled
	if gaveUp && hasDeadline && time.Until(end) < early {
		<-ctx.Done()
	}
	if !dial.Expired(ctx) {
		return nil
	}
	return ctx.Err()
}

// callCRI calls a method of CRI's runtime service. v1 and v1alpha2 have the same messages.
func (c *Client) callCRI(ctx context.Context, apiVersion, method string, request, response proto.Message) error {
	return c.call(ctx, "/runtime."+apiVersion+".RuntimeService/"+method, request, response)
}

// CgroupDriver requests RuntimeConfig. It returns "systemd" or "cgroupfs", or "" if the runtime does not say.
func (c *Client) CgroupDriver(ctx context.Context) (string, error) {
	var response runtimeapi.RuntimeConfigResponse
	err := c.callCRI(ctx, "v1", "RuntimeConfig", &runtimeapi.RuntimeConfigRequest{}, &response)
	switch {
	case criprobe.IsUnimplemented(err):
		return "", nil
	case err != nil:
		return "", err
	case response.GetLinux() == nil: // it would read as the zero value, which is systemd
		return "", nil
	}
	return map[runtimeapi.CgroupDriver]string{
		runtimeapi.CgroupDriver_SYSTEMD:  "systemd",
		runtimeapi.CgroupDriver_CGROUPFS: "cgroupfs",
	}[response.GetLinux().GetCgroupDriver()], nil
}

// ContainerdVersion requests the version from containerd's own API.
func (c *Client) ContainerdVersion(ctx context.Context) (string, error) {
	var response version.VersionResponse
	err := c.call(ctx, "/containerd.services.version.v1.Version/Version", &emptypb.Empty{}, &response)
	return response.GetVersion(), err
}

// ContainerdPlugins lists containerd's plugins.
func (c *Client) ContainerdPlugins(ctx context.Context) ([]criprobe.Plugin, error) {
	var response introspection.PluginsResponse
	err := c.call(ctx, "/containerd.services.introspection.v1.Introspection/Plugins", &introspection.PluginsRequest{}, &response)
	if err != nil {
		return nil, err
	}
	var plugins []criprobe.Plugin
	for _, p := range response.GetPlugins() {
		plugins = append(plugins, criprobe.Plugin{Type: p.GetType(), ID: p.GetID(), InitError: p.GetInitErr().GetMessage()})
	}
	return plugins, nil
}
