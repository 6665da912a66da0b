package readiness_test

import (
	"context"
	"io"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// intercepting is a containerd whose calls go through before, which may delay one or fail it.
func intercepting(t *testing.T, b behavior, before func(ctx context.Context, method string) error) string {
	runtime, err := grpc.NewClient(simulate(t, readiness.Containerd, b), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { runtime.Close() })
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request, response emptypb.Empty // they keep the fields that they do not know
		name, _ := grpc.MethodFromServerStream(stream)
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		if err := before(stream.Context(), path.Base(name)); err != nil {
			return err
		}
		if err := runtime.Invoke(stream.Context(), name, &request, &response); err != nil {
			return err
		}
		return stream.SendMsg(&response)
	}))
	listener, endpoint := listen(t, "unix")
	go func() { _ = server.Serve(listener) }() // Stop ends it
	t.Cleanup(server.Stop)
	return endpoint
}

func inCall(method string, f func(context.Context) error) func(context.Context, string) error {
	return func(ctx context.Context, called string) error {
		if called != method {
			return nil
		}
		return f(ctx)
	}
}

func failingCall(method string, code codes.Code) func(context.Context, string) error {
	return inCall(method, func(context.Context) error { return status.Error(code, "oops") })
}

func TestVersionAndImageFsInfoHaveToSucceedOrBeUnimplemented(t *testing.T) {
	for _, b := range []behavior{{}, {V1Alpha2Only: true}} {
		for _, method := range []string{"Version", "ImageFsInfo"} {
			for _, code := range []codes.Code{codes.Unknown, codes.Unavailable, codes.PermissionDenied, codes.DeadlineExceeded} {
				fails(t, check(t, intercepting(t, b, failingCall(method, code))), readiness.ReasonServerError, method+" with an error: oops")
			}
			must(t, check(t, intercepting(t, b, failingCall(method, codes.Unimplemented))))
		}
	}
}

// So does cri-dockerd answer while dockerd is down.
func TestAFalseRuntimeReadyGoesBeforeAFailedVersion(t *testing.T) {
	down := behavior{Conditions: []readiness.Condition{{Type: "RuntimeReady", Reason: "DockerDaemonNotReady"}}}
	fails(t, check(t, intercepting(t, down, failingCall("Version", codes.Unknown))), readiness.ReasonRuntimeNotReady, "DockerDaemonNotReady")
}

func TestTheThreeCallsAreSentTogether(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	must(t, check(t, intercepting(t, behavior{}, func(context.Context, string) error {
		arrived.Done()
		arrived.Wait()
		return nil
	})))
}

func TestASlowVersionStillNamesTheRuntime(t *testing.T) {
	t.Parallel()
	slow := inCall("Version", func(context.Context) error {
		time.Sleep(time.Second)
		return nil
	})
	if got, err := checkOnce(patient(t), intercepting(t, behavior{}, slow)); err != nil || got.Runtime != "containerd" {
		t.Errorf("got %+v and %v", got, err)
	}
}

// The server gives up by the deadline that it was sent, and that is no error of its own.
func TestACallThatRunsOutOfTimeIsSilence(t *testing.T) {
	t.Parallel()
	givesUp := func(ctx context.Context) error {
		deadline, _ := ctx.Deadline()
		time.Sleep(time.Until(deadline) - 10*time.Millisecond)
		return status.Error(codes.DeadlineExceeded, "too late")
	}
	for _, method := range []string{"Status", "Version", "ImageFsInfo"} {
		endpoint := intercepting(t, behavior{}, inCall(method, givesUp))
		fails(t, check(t, endpoint, readiness.WithAPI(readiness.CRI), readiness.WithAttemptTimeout(300*time.Millisecond)), readiness.ReasonNoAnswer)
	}
}

func TestContainerdMayFinishInitializingBetweenTwoAnswers(t *testing.T) {
	for _, method := range []string{"Version", "ImageFsInfo"} {
		var initialized atomic.Bool
		endpoint := intercepting(t, behavior{}, inCall(method, func(context.Context) error {
			if initialized.Swap(true) {
				return nil
			}
			return status.Error(codes.Unavailable, "server is not initialized yet")
		}))
		if got, err := checkOnce(patient(t), endpoint); err != nil || got.Runtime != "containerd" {
			t.Errorf("%s: got %+v and %v", method, got, err)
		}
	}
}

func TestCrictlsVersionHasToSucceedUnlessTheCommandIsRefused(t *testing.T) {
	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{API: readiness.Containerd})
	for complaint, want := range map[string]readiness.Reason{
		"rpc error: code = Internal desc = oops":                      readiness.ReasonServerError,
		"rpc error: code = DeadlineExceeded desc = deadline exceeded": readiness.ReasonNoAnswer,
		"Sorry, user ci is not allowed to execute this command":       readiness.ReasonReady,
	} {
		exec := readiness.WithExec("node", func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
			if argv[0] != "crictl" || !slices.Contains(argv, "version") {
				return node.Exec(ctx, argv, stdout, stderr)
			}
			_, _ = io.WriteString(stderr, complaint)
			return io.ErrUnexpectedEOF
		})
		if got, _ := checkOnce(patient(t), "auto", exec, readiness.WithoutDiagnosis()); got.Reason != want {
			t.Errorf("after %q: got %+v, want %s", complaint, got, want)
		}
	}
}

func TestTheClientsStatusFailsOnlyWithCRIStatus(t *testing.T) {
	for method, wantName := range map[string]string{"Version": "", "ImageFsInfo": "containerd"} {
		endpoint := intercepting(t, behavior{}, failingCall(method, codes.Internal))
		conn, err := net.Dial("unix", strings.TrimPrefix(endpoint, "unix://"))
		must(t, err)
		client, err := cri.NewClient(conn)
		must(t, err)
		if got, err := client.Status(patient(t)); err != nil || got.Runtime != wantName || len(got.Conditions) == 0 {
			t.Errorf("with a failing %s: got %+v and %v", method, got, err)
		}
		client.Close()
	}
}
