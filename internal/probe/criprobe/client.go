// Package criprobe judges a CRI runtime's answers, whether they came over gRPC or through crictl.
package criprobe

import (
	"errors"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/probe"
)

// The names that runtimes give in CRI's Version.
const (
	Containerd = "containerd"
	CRIO       = "cri-o"
	CRIDockerd = "docker"
)

// Client sends requests to a CRI runtime. An error that the runtime answered with is a [ServerError].
type Client interface {
	Describer
	Pods
}

// Status is a runtime's answer to CRI Status and Version.
type Status struct {
	APIVersion       string
	Runtime, Version string
	Conditions       []probe.Condition
	// Info is from verbose Status. It can hold registry passwords.
	Info map[string]string
	// Failed is a call that was sent with Status and did not succeed, or nil. One that is Unimplemented does not count.
	Failed *CallError
}

// CallError is the failure of one CRI call.
type CallError struct {
	Method string
	Err    error
}

func (e *CallError) Error() string { return e.Method + ": " + e.Err.Error() }

func (e *CallError) Unwrap() error { return e.Err }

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
