// Package cri judges a CRI runtime's answers, whether they came over gRPC or through crictl.
package cri

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe"
)

// TestPodLabel is on every test pod, with the value "true".
const TestPodLabel = "runtimewait/test-pod"

// The names that runtimes give in CRI's Version.
const (
	Containerd = "containerd"
	CRIO       = "cri-o"
	CRIDockerd = "docker"
)

// Runtime is a CRI runtime. An error that it answered with is a [ServerError].
type Runtime interface {
	probe.Session
	VerboseStatus(ctx context.Context) (Status, error)
	// CgroupDriver returns "" if the runtime does not say.
	CgroupDriver(ctx context.Context) (string, error)
	// Ping returns when the link has carried a request and its answer, whatever that is, or when ctx ends.
	// It may be called during another request. On a link that takes one request at a time, it returns at once.
	Ping(ctx context.Context)

	// ListPods returns the sandboxes that have [TestPodLabel].
	ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error)
	RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (id string, err error)
	PodStatus(ctx context.Context, id string) (PodStatus, error)
	// StopPod gives the request a deadline. Without one, CRI-O and cri-dockerd wait 10 s for a sandbox that misses SIGTERM.
	StopPod(ctx context.Context, id string, deadline time.Duration) error
	RemovePod(ctx context.Context, id string) error

	HasImage(ctx context.Context, name string) (bool, error)
	ListImages(ctx context.Context) ([]*runtimeapi.Image, error)
}

// PodStatus is a runtime's answer to a verbose PodSandboxStatus.
type PodStatus struct {
	Ready bool
	// Process is the state of the sandbox's process, such as "running" or "stopped". Only containerd reports it.
	Process string
}

// PodInfo is the part of a sandbox's verbose info that is used.
type PodInfo struct{ ProcessStatus string }

// Status is a runtime's answer to CRI Status and Version.
type Status struct {
	APIVersion       string
	Runtime, Version string
	Conditions       []probe.Condition
	// Info is from verbose Status. It can hold registry passwords.
	Info map[string]string
}

// Plugin is one of containerd's plugins.
type Plugin struct {
	Type, ID  string
	InitError string
}

// ServerError is an error that the server answered with.
type ServerError struct {
	Code    codes.Code
	Message string
}

func (e *ServerError) Error() string { return e.Code.String() + ": " + e.Message }

// AsServerError returns nil unless err is a server's answer.
func AsServerError(err error) *ServerError {
	var answer *ServerError
	if errors.As(err, &answer) {
		return answer
	}
	return nil
}

// IsUnimplemented reports whether the server answered that it has no such service or method.
func IsUnimplemented(err error) bool {
	answer := AsServerError(err)
	return answer != nil && answer.Code == codes.Unimplemented
}

// IsWithheld reports whether a request is not served at all, as by a proxy that passes only some. That says nothing about the runtime.
func IsWithheld(err error) bool {
	answer := AsServerError(err)
	return answer != nil && (answer.Code == codes.Unimplemented || answer.Code == codes.PermissionDenied)
}
