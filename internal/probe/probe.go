// Package probe says what a probe of a runtime is, and has the wrappers that apply to every one: a timeout and stability.
//
// The packages below it do the asking: sockets chooses a socket and a protocol, and crigrpc, docker and tools send the requests.
package probe

import (
	"context"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Prober probes one endpoint. It is for one goroutine at a time.
type Prober interface {
	Probe(context.Context) Result
	// Reset closes the connections that are kept between probes. The next probe opens new ones.
	Reset()
}

// Result is what one probe found.
type Result struct {
	// API is the one that answered, even if the answer was "not ready". It is empty if none did.
	API                          string
	Runtime, Version, APIVersion string
	Conditions                   []Condition
	// Session is set if a runtime answered. It is valid until the next probe.
	Session Session
	// Fault is nil if the runtime is ready.
	Fault *fault.Error

	// Socket is the one that the result is about, if there is one.
	Socket endpoint.Endpoint
	// Missing lists the well-known sockets that were looked for and do not exist.
	Missing []string
	// Caveat says what a ready result does not prove.
	Caveat string
	// Diagnosis says why the daemon is not serving. It is nil if that is not known.
	Diagnosis *Diagnosis

	// Restarts counts the daemon's restarts that the prober has seen.
	Restarts int
	// Instance changes when the daemon restarts. It is empty if the route cannot tell.
	Instance string
	// Unbroken says that this daemon also answered the previous probe, and was never out of sight in between.
	Unbroken bool
	// AfterHangUp says that the daemon closed the connection that had been kept to it.
	AfterHangUp bool
	// BlindSpot says why a restart between two probes could go unseen.
	BlindSpot string

	// Stale says that the evidence for the fault may predate a repair, so it is no ground for giving up.
	Stale bool
	// ProbeWithin, if not 0, is the longest that the loop may sleep before the next probe.
	ProbeWithin time.Duration
}

// Condition is one of a CRI runtime's conditions, such as RuntimeReady.
type Condition struct {
	Type    string
	Status  bool
	Reason  string
	Message string
}

// Failure is the result of a probe that did not reach the runtime.
func Failure(err error) Result { return Result{Fault: fault.From(err, fault.Unreachable)} }

// Ready reports whether the runtime is ready. The zero Result is not.
func (r Result) Ready() bool { return r.Session != nil && r.Fault == nil }

// Answered reports whether a runtime answered, even if it is not ready.
func (r Result) Answered() bool { return r.API != "" }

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

// Requiring fails a result that is an answer in an API other than the wanted one. An empty api takes any.
func (r Result) Requiring(api string) Result {
	switch {
	case api == "" || !r.Answered() || r.API == api:
		return r
	case r.API == runtimes.Docker:
		return r.Failed(fault.FoundDocker, "%s answers here with the Docker API, not the %s API", r.Title(), api)
	}
	r.Conditions = nil
	return r.Failed(fault.FoundCRI, "%s answers here with gRPC, but not with the %s API", r.Title(), api)
}
