package readiness

import (
	"log/slog"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// API is the interface through which a runtime is probed.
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
//
// Each entry of "runtimes" in the command's JSON has these fields, with names such as "endpoint" and "apiVersion".
// Elapsed is "elapsedMs" there, and "preflight" adds the findings. Status has no JSON tags of its own.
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
	// Message says what was seen, and Hint what to do. When ready they are empty, except that Message
	// admits an unverified TLS certificate, restarts that [WithStableFor] could not detect, an overruled [WithKubeadmConfig],
	// or a test pod that ran no container.
	Message, Hint string
	Attempts      int
	Elapsed       time.Duration
	// Restarts counts the daemon's restarts that this call has seen.
	Restarts int
	// Service is the systemd unit that owns the socket. It is nil unless the node was asked why the
	// daemon is not serving, which happens after about 2 s of that, and at once for [Check].
	Service *Service
}

// Service is a systemd unit, as systemd reports it.
type Service struct {
	// Unit is a name such as "containerd.service", and State one such as "failed", "masked" or "activating (auto-restart)".
	Unit, State string
	// Restarts is systemd's count of automatic restarts.
	Restarts int
	// LastError is the line of the unit's log that explains its latest failure, with credentials redacted.
	LastError string
}

// Error is every failure of this package. Its text is one line: the cause, what is not ready, and the fix.
// The same state gives the same text, so it can go into a Kubernetes condition without causing an update each time.
type Error struct {
	// Status is the last one seen. For [WaitForAll] it is that of the endpoint that was given up on, or of the first
	// that is not ready. By default, one with a permanent reason goes before the others.
	Status Status
	// Permanent says that waiting alone will not help, whether the wait gave up or its context ended.
	Permanent bool

	causes []error
	// others are the further endpoints that were not ready when WaitForAll's context ended.
	others []verdict.Verdict
	// callersCause has the cause that the caller ended the context with, or is "".
	callersCause string
}

func (e *Error) Error() string {
	verdicts := append([]verdict.Verdict{e.Status.verdict()}, e.others...)
	return verdict.Summary(verdicts) + e.callersCause
}

// Unwrap returns the context's error, if it ended the wait, and the cause.
func (e *Error) Unwrap() []error { return e.causes }

// LogValue implements [slog.LogValuer]. It is a group of the fields that are set.
func (s Status) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("endpoint", s.Endpoint), slog.Bool("ready", s.Ready), slog.String("reason", string(s.Reason))}
	for _, attr := range []slog.Attr{slog.String("name", s.Runtime), slog.String("version", s.Version), slog.String("message", s.Message), slog.String("hint", s.Hint)} {
		if attr.Value.String() != "" {
			attrs = append(attrs, attr)
		}
	}
	if s.Restarts > 0 {
		attrs = append(attrs, slog.Int("restarts", s.Restarts))
	}
	return slog.GroupValue(append(attrs, slog.Duration("elapsed", s.Elapsed.Round(time.Millisecond)))...)
}

func (s Status) verdict() verdict.Verdict {
	return verdict.Verdict{Endpoint: s.Endpoint, Source: s.Source, Reason: fault.Reason(s.Reason), Message: s.Message, Hint: s.Hint}
}

// newStatus shares no memory with s, so the caller may keep or change it.
func newStatus(s call.Status) Status {
	status := Status{
		Endpoint: s.Endpoint, Source: s.Source, Ready: s.Ready, API: API(s.API),
		Runtime: s.Runtime, Version: s.Version, APIVersion: s.APIVersion,
		Reason: Reason(s.Reason), Message: s.Message, Hint: s.Hint,
		Attempts: s.Attempts, Elapsed: s.Elapsed, Restarts: s.Restarts,
	}
	for _, condition := range s.Conditions {
		status.Conditions = append(status.Conditions, Condition(condition))
	}
	if s.Service != nil {
		service := Service(*s.Service)
		status.Service = &service
	}
	return status
}

// newError returns nil for a nil failure.
func newError(f *call.Failure) error {
	if f == nil {
		return nil
	}
	return &Error{Status: newStatus(f.Status), Permanent: f.Status.Reason.Permanent(), causes: f.Causes, others: f.Others, callersCause: f.CallersCause}
}
