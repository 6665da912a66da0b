package readiness

import (
	"fmt"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/text"
)

// API is the question that a runtime is asked.
type API string

// The APIs.
const (
	// CRI is Kubernetes' Container Runtime Interface: containerd, CRI-O and cri-dockerd.
	CRI API = "cri"
	// Containerd is containerd's own API. It says nothing about CRI.
	Containerd API = "containerd"
	// Docker is the Docker Engine API: dockerd and Podman.
	Docker API = "docker"
)

// Condition is one of a CRI runtime's conditions, such as RuntimeReady or NetworkReady.
type Condition struct {
	Type    string
	Status  bool
	Reason  string
	Message string
}

// Status is what is known of one endpoint. Its texts are single lines with no control characters.
type Status struct {
	// Endpoint is in its usual spelling. For "auto" it is what was found, once something has been.
	Endpoint string
	// Source is, for "auto", where Endpoint came from: a variable, a file, a Docker context or "well-known sockets".
	Source string
	Ready  bool
	// API is the one chosen or detected. It is empty until one is.
	API API
	// Runtime is a name such as "containerd", "cri-o", "docker" or "podman".
	Runtime, Version, APIVersion string
	Conditions                   []Condition
	Reason                       Reason
	// Message says what was seen, and Hint what to do. When ready they are empty, unless TLS went unverified.
	Message, Hint string
	Attempts      int
	Elapsed       time.Duration
}

// Error is every failure of this package.
type Error struct {
	// Status is the last one seen. For [WaitForAll] it is the endpoint's that was given up on, or the first not ready.
	Status Status
	// Permanent says that the reason needs a person, whether or not the grace period has run out.
	Permanent bool

	causes []error
	// others are the further endpoints that were not ready when WaitForAll's context ended.
	others []Status
}

func (e *Error) Error() string {
	if len(e.others) == 0 {
		return describe(e.Status)
	}
	lines := []string{fmt.Sprintf("%d container runtimes are not ready:", 1+len(e.others)), describe(e.Status)}
	for _, status := range e.others {
		lines = append(lines, describe(status))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the context's error, if it ended the wait, and the cause.
func (e *Error) Unwrap() []error { return e.causes }

func describe(s Status) string {
	subject := "container runtime at " + s.Endpoint
	if s.Source != "" {
		subject += " (from " + s.Source + ")"
	}
	if s.Endpoint == "" || s.Endpoint == string(endpoint.Auto) {
		subject = "container runtime"
	}
	verdict := fmt.Sprintf("%s is not ready (%s, after %s)", subject, s.Reason, text.Duration(s.Elapsed))
	switch s.Reason {
	case ReasonInvalidEndpoint, ReasonInvalidOption:
		verdict = fmt.Sprintf("cannot wait for %s (%s)", subject, s.Reason)
	case ReasonPreflightFailed:
		verdict = fmt.Sprintf("%s cannot run Kubernetes (%s)", subject, s.Reason)
	}
	return strings.TrimSuffix(verdict+": "+s.Message+"; "+s.Hint, "; ")
}
