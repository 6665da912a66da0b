package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

const (
	crio       = "cri-o"
	criDockerd = "docker"
)

// standIn is CRI-O or cri-dockerd, with a sandbox whose program ignores SIGTERM. The real crictl talks to it.
type standIn struct {
	runtimeapi.UnimplementedRuntimeServiceServer
	runtimeapi.UnimplementedImageServiceServer

	name string
	// pullError, if set, is why the sandbox image is absent.
	pullError string
	// sandboxExits makes each sandbox die as it starts.
	sandboxExits bool
	// dockerdDown leaves only Status working, from its cache. Version then fails, or with slowVersion hangs.
	dockerdDown, slowVersion bool

	mu  sync.Mutex
	pod *runtimeapi.PodSandbox
}

var errDockerdDown = errors.New("Cannot connect to the Docker daemon at unix:///var/run/docker.sock") //nolint:staticcheck // Docker's words

func (s *standIn) start(t *testing.T) (endpoint string) {
	listener, err := net.Listen("unix", lab.Dir(t)+"/cri.sock")
	lab.Must(t, err)
	server := grpc.NewServer()
	runtimeapi.RegisterRuntimeServiceServer(server, s)
	runtimeapi.RegisterImageServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "unix://" + listener.Addr().String()
}

func (s *standIn) Version(ctx context.Context, _ *runtimeapi.VersionRequest) (*runtimeapi.VersionResponse, error) {
	if s.slowVersion {
		<-ctx.Done()
	}
	if s.dockerdDown {
		return nil, errDockerdDown
	}
	return &runtimeapi.VersionResponse{Version: "0.1.0", RuntimeName: s.name, RuntimeVersion: "1.0.0", RuntimeApiVersion: "v1"}, nil
}

func (s *standIn) Status(context.Context, *runtimeapi.StatusRequest) (*runtimeapi.StatusResponse, error) {
	return &runtimeapi.StatusResponse{
		Status: &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{{Type: runtimeapi.RuntimeReady, Status: true}, {Type: runtimeapi.NetworkReady, Status: true}}},
		Info:   map[string]string{"config": `{"sandboxImage": "mirror.invalid/pause:3.10"}`},
	}, nil
}

func (s *standIn) ImageFsInfo(context.Context, *runtimeapi.ImageFsInfoRequest) (*runtimeapi.ImageFsInfoResponse, error) {
	return &runtimeapi.ImageFsInfoResponse{}, nil // crictl asks for this when it connects
}

func (s *standIn) ImageStatus(context.Context, *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse, error) {
	if s.pullError != "" {
		return &runtimeapi.ImageStatusResponse{}, nil
	}
	return &runtimeapi.ImageStatusResponse{Image: &runtimeapi.Image{Id: "pause", Size: 1}}, nil
}

func (s *standIn) RunPodSandbox(_ context.Context, request *runtimeapi.RunPodSandboxRequest) (*runtimeapi.RunPodSandboxResponse, error) {
	config := request.GetConfig()
	meta := config.GetMetadata()
	switch {
	case s.pullError != "" && s.name == crio:
		return nil, fmt.Errorf(`creating pod sandbox with name "k8s_%s_%s_%s_0": unable to pull image: %s`, meta.GetName(), meta.GetNamespace(), meta.GetUid(), s.pullError)
	case s.pullError != "":
		return nil, errors.New("Error response from daemon: " + s.pullError)
	}
	id := rand.Text()
	s.setPod(&runtimeapi.PodSandbox{Id: id, Metadata: meta, CreatedAt: time.Now().UnixNano(), Labels: config.GetLabels()})
	if s.sandboxExits {
		time.AfterFunc(100*time.Millisecond, s.kill)
	}
	return &runtimeapi.RunPodSandboxResponse{PodSandboxId: id}, nil
}

func (s *standIn) setPod(pod *runtimeapi.PodSandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pod = pod
}

func (s *standIn) currentPod() *runtimeapi.PodSandbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pod
}

func (s *standIn) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.pod; old != nil {
		s.pod = &runtimeapi.PodSandbox{Id: old.Id, Metadata: old.Metadata, CreatedAt: old.CreatedAt, Labels: old.Labels, State: runtimeapi.PodSandboxState_SANDBOX_NOTREADY}
	}
}

func (s *standIn) ListPodSandbox(context.Context, *runtimeapi.ListPodSandboxRequest) (*runtimeapi.ListPodSandboxResponse, error) {
	if s.dockerdDown {
		return nil, errDockerdDown
	}
	var response runtimeapi.ListPodSandboxResponse
	if pod := s.currentPod(); pod != nil {
		response.Items = append(response.Items, pod)
	}
	return &response, nil
}

func (s *standIn) PodSandboxStatus(context.Context, *runtimeapi.PodSandboxStatusRequest) (*runtimeapi.PodSandboxStatusResponse, error) {
	pod := s.currentPod()
	if pod == nil {
		return nil, status.Error(codes.NotFound, "no such sandbox")
	}
	return &runtimeapi.PodSandboxStatusResponse{Status: &runtimeapi.PodSandboxStatus{Id: pod.Id, Metadata: pod.Metadata, CreatedAt: pod.CreatedAt, State: pod.State}}, nil
}

// StopPodSandbox never ends where the real ones would take 10 s, so that a test need not measure time.
func (s *standIn) StopPodSandbox(ctx context.Context, _ *runtimeapi.StopPodSandboxRequest) (*runtimeapi.StopPodSandboxResponse, error) {
	if s.currentPod().GetState() == runtimeapi.PodSandboxState_SANDBOX_NOTREADY {
		return &runtimeapi.StopPodSandboxResponse{}, nil
	}
	// CRI-O kills the sandbox after the whole seconds that the request has left. cri-dockerd ignores the deadline.
	if deadline, ok := ctx.Deadline(); ok && s.name == crio && time.Until(deadline) < 10*time.Second {
		time.Sleep(time.Until(deadline).Truncate(time.Second))
		s.kill()
		return &runtimeapi.StopPodSandboxResponse{}, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (s *standIn) StopContainer(context.Context, *runtimeapi.StopContainerRequest) (*runtimeapi.StopContainerResponse, error) {
	if s.name != criDockerd {
		return nil, status.Error(codes.NotFound, "no such container")
	}
	s.kill()
	return &runtimeapi.StopContainerResponse{}, nil
}

func (s *standIn) RemovePodSandbox(context.Context, *runtimeapi.RemovePodSandboxRequest) (*runtimeapi.RemovePodSandboxResponse, error) {
	s.setPod(nil)
	return &runtimeapi.RemovePodSandboxResponse{}, nil
}

func TestPodOnCRIOAndCRIDockerd(t *testing.T) {
	const (
		unavailable = readiness.ReasonSandboxImageUnavailable
		failed      = readiness.ReasonSandboxFailed
	)
	for _, c := range []struct {
		name, runtime, pullError string
		sandboxExits             bool
		want                     readiness.Reason
		hint                     string
	}{
		{name: "healthy", runtime: crio, want: readiness.ReasonReady},
		{name: "healthy", runtime: criDockerd, want: readiness.ReasonReady},
		{name: "exits", runtime: crio, sandboxExits: true, want: failed, hint: "architecture"},
		{name: "exits", runtime: criDockerd, sandboxExits: true, want: failed, hint: "architecture"},
		{name: "503", runtime: crio, pullError: "copying system image from manifest list: received unexpected HTTP status: 503 Service Unavailable", want: unavailable, hint: "pause_image"},
		{name: "policy", runtime: crio, pullError: "Source image rejected: A signature was required, but no signature exists", want: failed, hint: "policy.json"},
		{name: "no registry", runtime: criDockerd, pullError: `Get "https://mirror.invalid/v2/": dial tcp 10.0.0.1:443: connect: connection refused`, want: unavailable, hint: "docker load"},
		{name: "unknown words", runtime: criDockerd, pullError: "closed for the day", want: unavailable, hint: "docker load"},
	} {
		for client, opts := range podClients {
			t.Run(c.runtime+"/"+c.name+"/"+client, func(t *testing.T) {
				t.Parallel()
				runtime := &standIn{name: c.runtime, pullError: c.pullError, sandboxExits: c.sandboxExits}
				endpoint := runtime.start(t)
				opts := append(options(readiness.WithAttemptTimeout(lab.Patience)), opts...)
				got, err := readiness.Check(lab.Context(t), endpoint, opts...)
				if got.Reason != c.want || runtime.currentPod() != nil {
					t.Fatalf("want %s and no pod left, got %v and %v", c.want, err, runtime.currentPod())
				}
				lab.Contains(t, got.Hint, c.hint)
				if got.Ready {
					lab.Contains(t, got.Message, "no container was tried")
				}
				if strings.Contains(got.Message, "k8s_") {
					t.Errorf("the message has the pod's random name: %s", got.Message)
				}
			})
		}
	}
}

func TestCRIDockerdWithNoVersionIsNotReadyWithoutDockerd(t *testing.T) {
	for slowVersion, want := range map[bool]string{false: "answered Version with an error: Cannot connect to the Docker daemon", true: "did not answer Version"} {
		endpoint := (&standIn{name: criDockerd, dockerdDown: true, slowVersion: slowVersion}).start(t)
		got, err := readiness.Check(lab.Context(t), endpoint, readiness.WithAttemptTimeout(lab.Patience))
		if got.Ready || !strings.Contains(got.Message, want) {
			t.Errorf("with a slow Version: %t, got %s: %v", slowVersion, got.Reason, err)
		}
	}
}
