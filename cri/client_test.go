//go:build unix

package cri_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

type behavior = readinesstest.Behavior

func connect(t *testing.T, script behavior) (*cri.Client, *readinesstest.Runtime) {
	runtime := readinesstest.Start(t, readiness.Containerd, script)
	return dial(t, "unix", strings.TrimPrefix(runtime.Endpoint(), "unix://")), runtime
}

func dial(t *testing.T, network, address string) *cri.Client {
	conn, err := net.Dial(network, address)
	if err != nil {
		t.Fatal(err)
	}
	client, err := cri.NewClient(conn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestStatusSpeaksEitherVersionOfCRI(t *testing.T) {
	condition := readiness.Condition{Type: "RuntimeReady", Reason: "Broken", Message: "oops"}
	for _, want := range []string{"v1", "v1alpha2"} {
		client, _ := connect(t, behavior{V1Alpha2Only: want != "v1", Conditions: []readiness.Condition{condition}})
		got, err := client.Status(t.Context())
		if err != nil || got.APIVersion != want || !slices.Equal(got.Conditions, []cri.Condition{cri.Condition(condition)}) {
			t.Errorf("want the condition over %s, got %+v and %v", want, got, err)
		}
	}
}

// verboseEcho says in its info whether the request was verbose.
type verboseEcho struct {
	runtimeapi.UnimplementedRuntimeServiceServer
}

func (verboseEcho) Status(_ context.Context, request *runtimeapi.StatusRequest) (*runtimeapi.StatusResponse, error) {
	return &runtimeapi.StatusResponse{Info: map[string]string{"verbose": strconv.FormatBool(request.GetVerbose())}}, nil
}

func TestOnlyVerboseStatusRequestsTheConfig(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, verboseEcho{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	client := dial(t, "tcp", listener.Addr().String())
	if got, err := client.VerboseStatus(t.Context()); err != nil || got.Info["verbose"] != "true" {
		t.Errorf("want a verbose request, got %+v and %v", got, err)
	}
	if got, err := client.Status(t.Context()); err != nil || got.Info["verbose"] != "false" {
		t.Errorf("want a plain request, got %+v and %v", got, err)
	}
}

func TestOnlyAnAnswerIsAServerError(t *testing.T) {
	client, runtime := connect(t, behavior{ServerError: "oops"})
	var answer *cri.ServerError
	if _, err := client.Status(t.Context()); !errors.As(err, &answer) || *answer != (cri.ServerError{Code: codes.Internal, Message: "oops"}) {
		t.Errorf("got %v, want the server's error", err)
	}
	runtime.Set(behavior{DisableCRI: true})
	if _, err := client.Status(t.Context()); !errors.As(err, &answer) || !strings.Contains(answer.Message, "runtime.v1.") {
		t.Errorf("got %v, want the refusal of CRI v1", err)
	}
	runtime.Restart(behavior{})
	if _, err := client.Status(t.Context()); err == nil || errors.As(err, &answer) {
		t.Errorf("after a restart got %v, want a broken connection", err)
	}
}

func TestARequestEndsWithItsContext(t *testing.T) {
	client, _ := connect(t, behavior{Hang: true})
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := client.Status(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestCgroupDriverIsEmptyUnlessTheRuntimeSays(t *testing.T) {
	for _, want := range []string{"systemd", "cgroupfs", ""} {
		client, _ := connect(t, behavior{CgroupDriver: want})
		if got, err := client.CgroupDriver(t.Context()); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestContainerdsOwnAPIAnswersWithoutCRI(t *testing.T) {
	client, _ := connect(t, behavior{Version: "v2.0.1", PluginError: "oops"})
	if version, err := client.ContainerdVersion(t.Context()); err != nil || version != "v2.0.1" {
		t.Errorf("got the version %q and %v", version, err)
	}
	want := cri.Plugin{Type: "io.containerd.grpc.v1", ID: "cri", InitError: "oops"}
	if plugins, err := client.ContainerdPlugins(t.Context()); err != nil || !slices.Contains(plugins, want) {
		t.Errorf("got %+v and %v, want %+v among them", plugins, err, want)
	}
}
