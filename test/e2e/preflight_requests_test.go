package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// relayExcept returns the endpoint of a relay to d, which answers one method with the error from fail.
func relayExcept(t *testing.T, d *lab.Daemon, method string, fail func(context.Context) error) string {
	backend, err := grpc.NewClient(d.Endpoint(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	lab.Must(t, err)
	relay := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		name, _ := grpc.MethodFromServerStream(stream)
		if path.Base(name) == method {
			return fail(stream.Context())
		}
		var request, response emptypb.Empty // they keep the fields that they do not know
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		if err := backend.Invoke(stream.Context(), name, &request, &response); err != nil {
			return err
		}
		return stream.SendMsg(&response)
	}))
	listener, err := net.Listen("unix", lab.Dir(t)+"/relay.sock")
	lab.Must(t, err)
	go func() { _ = relay.Serve(listener) }()
	t.Cleanup(func() {
		relay.Stop()
		backend.Close()
	})
	return "unix://" + listener.Addr().String()
}

func TestResponsiveMakesTheKubeletsFirstRequests(t *testing.T) {
	const check = preflight.Responsive
	d := lab.Containerd(t, lab.Containerd2, "").Start()
	refuse := func(code codes.Code) func(context.Context) error {
		return func(context.Context) error { return status.Error(code, "the store is corrupt") }
	}
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	}
	for route, opts := range map[string][]readiness.Option{"gRPC": nil, "crictl": {onThisMachine}} {
		t.Run(route, func(t *testing.T) {
			finds(t, d.Endpoint(), preflight.Config{}, opts, check, preflight.Pass)
			for _, method := range []string{"RuntimeConfig", "ListPodSandbox", "ListContainers"} {
				for _, code := range []codes.Code{codes.Internal, codes.Unavailable} {
					finds(t, relayExcept(t, d, method, refuse(code)), preflight.Config{}, opts, check, preflight.Fail, "failed CRI "+method, "the store is corrupt")
				}
				finds(t, relayExcept(t, d, method, refuse(codes.Unimplemented)), preflight.Config{}, opts, check, preflight.Pass)
			}
			hanging := relayExcept(t, d, "ListContainers", hang)
			finds(t, hanging, preflight.Config{}, opts, check, preflight.Fail, "did not answer CRI ListContainers")

			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			report, err := readiness.Preflight(ctx, hanging, preflight.Config{}, opts...)
			if !errors.Is(err, context.DeadlineExceeded) || strings.Contains(fmt.Sprint(report), "within 10 s") {
				t.Errorf("a wait that ends first gave %v, %+v", err, report)
			}
		})
	}
}
