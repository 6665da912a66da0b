package crigrpc

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

type runtime struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	header metadata.MD
	name   string
	err    error
}

func (r runtime) Version(ctx context.Context, _ *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	if err := grpc.SetHeader(ctx, r.header); err != nil {
		return nil, err
	}
	return &runtimeapi.VersionResponse{RuntimeName: r.name}, r.err
}

// connect also returns the connection beneath, so that a test can break it.
func connect(t *testing.T, r runtime) (*Client, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, r)
	go func() { _ = server.Serve(listener) }() // Stop ends it
	t.Cleanup(server.Stop)
	beneath, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	conn, err := NewClient(beneath)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn, beneath
}

func requestVersion(t *testing.T, conn *Client) (name string, refusal *criprobe.ServerError, err error) {
	var response runtimeapi.VersionResponse
	err = conn.call(t.Context(), runtimeapi.RuntimeService_Version_FullMethodName, &runtimeapi.VersionRequest{}, &response)
	if refusal := criprobe.AsServerError(err); refusal != nil {
		return "", refusal, nil
	}
	return response.GetRuntimeName(), nil, err
}

func TestAServersUnavailableIsARefusalAndABrokenConnectionsIsNot(t *testing.T) {
	conn, beneath := connect(t, runtime{err: status.Error(codes.Unavailable, "starting")})
	if _, refusal, err := requestVersion(t, conn); err != nil || refusal.Code != codes.Unavailable || refusal.Message != "starting" {
		t.Errorf("got %v and %v, want the server's refusal", refusal, err)
	}
	beneath.Close()
	// The server still listens, so a second try would succeed if it dialed.
	for range 2 {
		if _, refusal, err := requestVersion(t, conn); refusal != nil || err == nil {
			t.Errorf("got %v and %v, want only an error", refusal, err)
		}
	}
}

func TestAProxysHeadersAreNoticed(t *testing.T) {
	for header, want := range map[string]bool{"server": true, "via": true, "trace-id": false} {
		conn, _ := connect(t, runtime{header: metadata.Pairs(header, "x"), name: "containerd"})
		name, refusal, err := requestVersion(t, conn)
		if got := conn.proxied.Load(); name != "containerd" || got != want {
			t.Errorf("with the header %s: got %q, %v, %v and Proxied = %v", header, name, refusal, err, got)
		}
	}
}

func TestRepliesAreLimited(t *testing.T) {
	for size, fits := range map[int]bool{dial.MaxReply - 16: true, dial.MaxReply + 1: false} {
		conn, _ := connect(t, runtime{name: strings.Repeat("x", size)})
		name, refusal, err := requestVersion(t, conn)
		if failed := refusal != nil || err != nil; failed == fits || (len(name) == size) != fits {
			t.Errorf("a reply of %d bytes gave %d, %v and %v", size, len(name), refusal, err)
		}
	}
}

func TestClosingDoesNotWaitForAServerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer theirs.Close()
		go func() {
			const preface, emptySettings = 24, "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
			_, _ = io.CopyN(io.Discard, theirs, preface)
			_, _ = theirs.Read(make([]byte, 1024)) // the client's settings
			_, _ = io.WriteString(theirs, emptySettings)
		}()
		client, err := NewClient(ours)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _ = client.Status(ctx, false)
		began := time.Now()
		client.Close()
		if took := time.Since(began); took > 10*time.Millisecond {
			t.Errorf("closing took %s on the fake clock", took)
		}
	})
}
