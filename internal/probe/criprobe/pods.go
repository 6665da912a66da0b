package criprobe

import (
	"context"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// TestPodLabel is on every test pod, with the value "true".
const TestPodLabel = "runtimewait/test-pod"

// Pods has the requests of a test pod.
type Pods interface {
	// Ping returns when the connection has carried a request and its answer, whatever that is, or when ctx ends.
	// It may be called during another request. On a route that takes one request at a time, it returns at once.
	Ping(ctx context.Context)

	// ListPods returns the sandboxes that have [TestPodLabel].
	ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error)
	RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (id string, err error)
	PodStatus(ctx context.Context, id string) (PodStatus, error)
	// StopPod gives the request a deadline. Without one, CRI-O and cri-dockerd wait 10 s for a sandbox that misses SIGTERM.
	StopPod(ctx context.Context, id string, deadline time.Duration) error
	RemovePod(ctx context.Context, id string) error

	CreateContainer(ctx context.Context, podID string, pod *runtimeapi.PodSandboxConfig, config *runtimeapi.ContainerConfig) (id string, err error)
	StartContainer(ctx context.Context, id string) error
	ContainerStatus(ctx context.Context, id string) (ContainerStatus, error)

	HasImage(ctx context.Context, name string) (bool, error)
	ListImages(ctx context.Context) ([]*runtimeapi.Image, error)
}

// PodStatus is a runtime's answer to a verbose PodSandboxStatus. All but Ready have the names that its info has.
type PodStatus struct {
	Ready bool
	// ProcessStatus is such as "running" or "stopped". Only containerd reports it.
	ProcessStatus string
	// Image is the sandbox's. containerd and CRI-O report it.
	Image       string
	RuntimeSpec struct{ Mounts []Mount }
}

// Mount is one of a sandbox's mounts.
type Mount struct{ Destination, Source string }

// ContainerExited is the State of a container that has ended.
const ContainerExited = "CONTAINER_EXITED"

// ContainerStatus says how a container ended. Its fields have the names that crictl inspect prints.
type ContainerStatus struct {
	State                 string
	ExitCode              int32
	StartedAt, FinishedAt time.Time
	Reason, Message       string
}
