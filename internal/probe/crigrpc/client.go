package crigrpc

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	version "github.com/containerd/containerd/api/services/version/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// versionGrace is how much longer than Status the Version request may take.
const versionGrace = 250 * time.Millisecond

// Client makes gRPC calls over one connection that is already open. It never dials and never retries:
// a channel that redials serves its cached error until its own backoff ends, and turns the cause into a string.
type Client struct {
	conn net.Conn
	grpc *grpc.ClientConn
	// proxied is set while the latest reply has had the headers of a proxy that terminates gRPC.
	proxied atomic.Bool
	// statusFailed is set while the latest CRI Status has given an error.
	statusFailed atomic.Bool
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
	var header, trailer metadata.MD
	err := c.grpc.Invoke(ctx, method, request, response, grpc.Header(&header), grpc.Trailer(&trailer))
	switch {
	case err == nil:
		c.proxied.Store(header["server"] != nil || header["via"] != nil)
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case len(header) == 0 && len(trailer) == 0:
		// A server's Unavailable and a broken connection's share a code; only the server's has metadata.
		return err
	}
	refusal := status.Convert(err)
	return &criprobe.ServerError{Code: refusal.Code(), Message: refusal.Message()}
}

// callCRI calls a method of CRI's runtime service. v1 and v1alpha2 have the same messages.
func (c *Client) callCRI(ctx context.Context, apiVersion, method string, request, response proto.Message) error {
	return c.call(ctx, "/runtime."+apiVersion+".RuntimeService/"+method, request, response)
}

// Status requests the runtime's conditions, name and version, and with verbose its configuration.
func (c *Client) Status(ctx context.Context, verbose bool) (criprobe.Status, error) {
	answer, err := c.statusIn(ctx, "v1", verbose)
	// v1alpha2 is the last resort, because calling it makes containerd record a deprecation warning.
	if criprobe.IsUnimplemented(err) {
		oldAnswer, oldErr := c.statusIn(ctx, "v1alpha2", verbose)
		if !criprobe.IsUnimplemented(oldErr) {
			answer, err = oldAnswer, oldErr
		}
	}
	c.statusFailed.Store(err != nil)
	return answer, err
}

func (c *Client) statusIn(ctx context.Context, apiVersion string, verbose bool) (criprobe.Status, error) {
	var early sync.WaitGroup
	defer early.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var identity runtimeapi.VersionResponse
	var versionErr error
	requestVersion := func() { versionErr = c.callCRI(ctx, apiVersion, "Version", &runtimeapi.VersionRequest{}, &identity) }
	// Both go at once, so that a slow runtime costs its delay once. A runtime that has just refused Status is likely to refuse both.
	together := !c.statusFailed.Load()
	if together {
		early.Go(requestVersion)
	}

	var response runtimeapi.StatusResponse
	began := time.Now()
	if err := c.callCRI(ctx, apiVersion, "Status", &runtimeapi.StatusRequest{Verbose: verbose}, &response); err != nil {
		return criprobe.Status{}, err
	}
	timer := time.AfterFunc(versionGrace+time.Since(began), cancel)
	defer timer.Stop()
	early.Wait()
	// A refused Version may have come a moment before the runtime finished initializing.
	if !together || criprobe.AsServerError(versionErr) != nil {
		requestVersion()
	}

	answer := criprobe.Status{APIVersion: apiVersion, Runtime: identity.GetRuntimeName(), Version: identity.GetRuntimeVersion(), Info: response.GetInfo()}
	for _, c := range response.GetStatus().GetConditions() {
		answer.Conditions = append(answer.Conditions, probe.Condition{Type: c.GetType(), Status: c.GetStatus(), Reason: c.GetReason(), Message: c.GetMessage()})
	}
	return answer, nil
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
