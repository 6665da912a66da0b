package sockets_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	introspection "github.com/containerd/containerd/api/services/introspection/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/crigrpc"
	"github.com/runtimewait/runtimewait/internal/probe/docker"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// routeFunc is a route on which every socket accepts.
type routeFunc func() (*dial.Conn, error)

func (connect routeFunc) Connect(_ context.Context, addresses []string, _ dial.Protocol) ([]dial.Outcome, error) {
	conn, err := connect()
	return []dial.Outcome{{Address: addresses[0], Conn: conn}}, err
}

func machineOver(t *testing.T, api string, route routeFunc, wake func()) *sockets.Prober {
	m := sockets.New(&sockets.Config{API: api, Route: route, OpenGRPC: crigrpc.Open, OpenHTTP: docker.Open, Wake: wake, Sockets: func() []runtimes.Socket {
		return []runtimes.Socket{{Endpoint: endpoint.Endpoint{Scheme: endpoint.Unix, Path: "/x.sock"}}}
	}})
	t.Cleanup(m.Reset)
	return m
}

func TestASlowConnectIsNotTheRuntimesSilence(t *testing.T) {
	for takes, want := range map[time.Duration]*fault.Kind{100 * time.Millisecond: fault.Silent, 1500 * time.Millisecond: fault.SlowLink} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := probe.WithLimit(t.Context(), 2*time.Second)
			defer cancel()
			result := machineOver(t, runtimes.Docker, func() (*dial.Conn, error) {
				time.Sleep(takes)
				silent, _ := net.Pipe()
				return &dial.Conn{Conn: silent}, nil
			}, nil).Probe(ctx)
			if result.Fault == nil || result.Fault.Kind != want {
				t.Errorf("after connecting for %s: got %v, want %s", takes, result.Fault, want.Reason)
			}
		})
	}
}

func TestARestartIsSeenThoughDockerKeepsNoConnectionAlive(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.51")
		w.Header().Set("Connection", "close")
	}))
	defer server.Close()
	instance := 0
	m := machineOver(t, runtimes.Docker, func() (*dial.Conn, error) {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		return &dial.Conn{Conn: conn, Instance: strconv.Itoa(instance)}, err
	}, nil)
	for _, instance = range []int{0, 0, 1} {
		if result := m.Probe(t.Context()); !result.Ready() || result.Restarts != instance {
			t.Errorf("got %d restarts and %v, want %d and ready", result.Restarts, result.Fault, instance)
		}
	}
}

func TestAServerThatOnlyHangsUpDoesNotWakeTheLoop(t *testing.T) {
	var wakes atomic.Int32
	ours, theirs := net.Pipe()
	theirs.Close()
	conn := &dial.Conn{Conn: ours}
	c, err := crigrpc.Open(&sockets.Config{Wake: func() { wakes.Add(1) }}, "", conn)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || wakes.Load() != 0 {
		t.Errorf("reading gave %v and %d wakes, want an end and none", err, wakes.Load())
	}
}

func TestAGRPCServerIsNotForeignUntilHTTPHasBeenTried(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }() // it ends when stopped
	defer server.Stop()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var connected atomic.Bool
	result := machineOver(t, runtimes.CRI, func() (*dial.Conn, error) {
		if connected.Swap(true) { // the attempt runs out as the second trial begins
			cancel()
			return nil, ctx.Err()
		}
		conn, err := net.Dial("tcp", listener.Addr().String())
		return &dial.Conn{Conn: conn}, err
	}, func() {}).Probe(ctx)
	if !fault.Has(result.Fault, fault.Silent) {
		t.Errorf("got %v, want no answer", result.Fault)
	}
}

func TestAnswersFromTwoRunsOfContainerdAreNotAWrongProtocol(t *testing.T) {
	var restarted atomic.Bool
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		switch method, _ := grpc.MethodFromServerStream(stream); path.Base(method) {
		case "Plugins":
			restarted.Store(true)
			return stream.SendMsg(&introspection.PluginsResponse{Plugins: []*introspection.Plugin{{Type: "io.containerd.grpc.v1", ID: "cri"}}})
		case "Status":
			if !restarted.Load() {
				return status.Error(codes.Unimplemented, "unknown service")
			}
			return stream.SendMsg(&runtimeapi.StatusResponse{Status: &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{{Type: runtimeapi.RuntimeReady, Status: true}}}})
		}
		return stream.SendMsg(&emptypb.Empty{})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }() // it ends when stopped
	defer server.Stop()
	result := machineOver(t, runtimes.CRI, func() (*dial.Conn, error) {
		conn, err := net.Dial("tcp", listener.Addr().String())
		return &dial.Conn{Conn: conn}, err
	}, func() {}).Probe(t.Context())
	if !result.Ready() {
		t.Errorf("got %v, want ready", result.Fault)
	}
}
