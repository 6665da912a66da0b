// Package cri judges a CRI runtime's answers, whether they came over gRPC or through crictl.
package cri

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe"
)

// TestPodLabel is on every test pod, with the value "true".
const TestPodLabel = "runtimewait/test-pod"

// Runtime is a CRI runtime. An error that it answered with is a [ServerError].
type Runtime interface {
	probe.Session
	VerboseStatus(ctx context.Context) (Status, error)
	// CgroupDriver returns "" if the runtime does not say.
	CgroupDriver(ctx context.Context) (string, error)
	// ListPods returns the sandboxes that have [TestPodLabel].
	ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error)
	RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (id string, err error)
	RemovePod(ctx context.Context, id string) error
}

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
	if err == nil {
		return nil
	}
	var answer *ServerError
	errors.As(err, &answer)
	return answer
}

// IsUnimplemented reports whether the server answered that it has no such service or method.
func IsUnimplemented(err error) bool {
	answer := AsServerError(err)
	return answer != nil && answer.Code == codes.Unimplemented
}
