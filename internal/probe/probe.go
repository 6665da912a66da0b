// Package probe sends a runtime a request and judges the answer, over connections or through a node's own tools.
//
// [New] makes the prober that does so. The others wrap it.
package probe

import (
	"context"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// Prober probes one endpoint. It is for one goroutine at a time.
type Prober interface {
	Probe(context.Context) Result
	// Close closes the connections that are kept between probes. The prober can be used again.
	Close()
}

// Result is what one probe found.
type Result struct {
	// API is the one that answered, even if the answer was "not ready". It is empty if none did.
	API                          string
	Runtime, Version, APIVersion string
	Conditions                   []cri.Condition
	// Socket is the one that the result is about, if there is one.
	Socket runtimes.Socket
	// Fault is nil if the runtime is ready.
	Fault *fault.Error
	// Missing lists the well-known sockets that were looked for and do not exist.
	Missing []string
	// Caveat says what a ready result does not prove.
	Caveat string

	// Restarts counts the daemon's restarts that the prober has seen.
	Restarts int
	// TimedOut says that the probe ran out of time.
	TimedOut bool
	// Repeated says that the fault was not observed anew by this probe.
	Repeated bool
	// ProbeWithin, if not 0, is the longest that the caller may sleep before the next probe.
	ProbeWithin time.Duration

	// session is set if a runtime answered. It is valid until the next probe.
	session session
	// cri is the same runtime, if it is ready over CRI.
	cri criRuntime
	// instance changes when the daemon restarts. It is empty if that cannot be told.
	instance string
	// unbroken says that the daemon that answered the previous probe has been there ever since.
	unbroken bool
	// afterHangUp says that the daemon closed the connection that had been kept to it.
	afterHangUp bool
	// blindSpot says why a restart between two probes could go unseen.
	blindSpot string
	// maybeStarting marks a silence that may be a runtime's, which outweighs another protocol's answer.
	maybeStarting bool
}

// session is a runtime that has answered, and can be sent more requests.
type session interface {
	// describe adds the runtime's configuration to facts.
	describe(ctx context.Context, facts *preflight.Runtime) error
}

// Ready reports whether the runtime is ready. The zero Result is not.
func (r Result) Ready() bool { return r.session != nil && r.Fault == nil }

// Title names the runtime in a message.
func (r Result) Title() string {
	if r.Runtime == "" {
		return "the runtime"
	}
	return text.Sanitize(strings.TrimSpace(r.Runtime + " " + r.Version))
}

// Failed returns r with a fault.
func (r Result) Failed(kind *fault.Kind, format string, args ...any) Result {
	r.Fault = fault.Newf(kind, format, args...)
	return r
}

// Failure is the result of a probe that did not reach the runtime.
func Failure(err error) Result { return Result{Fault: fault.From(err, fault.Unreachable)} }

// Identity returns the facts for the preflight checks that need no further request.
func (r Result) Identity() preflight.Runtime {
	facts := preflight.Runtime{Name: r.Runtime, Version: r.Version}
	switch r.API {
	case runtimes.CRI:
		facts.CRIVersion = r.APIVersion
	case runtimes.Docker:
		facts.APIVersion = r.APIVersion
	}
	return facts
}

// Describe adds to facts what a ready runtime says about its configuration.
func (r Result) Describe(ctx context.Context, facts preflight.Runtime) preflight.Runtime {
	facts.Err = r.session.describe(ctx, &facts)
	return facts
}
