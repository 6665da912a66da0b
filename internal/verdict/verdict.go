// Package verdict puts a probe's result into words: the message, the hint and the error's text. Every front uses it.
package verdict

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Subject is what a verdict is about.
type Subject struct {
	// Name is the endpoint in its usual spelling. While it is "auto", the socket that a result is about replaces it.
	Name string
	// Source says where Name came from, if the caller did not give it.
	Source string
	// API is empty if it is to be detected.
	API string
	// OS is that of the machine with the sockets. Local says that it is this machine.
	OS    string
	Local bool
	// NoSystemd is set if that machine is known not to run systemd.
	NoSystemd bool
	// NeedsSudo says that the caller is not root on this machine, and has sudo.
	NeedsSudo bool
	// Engine, for a container, returns the subject of its engine, named after the socket that has answered.
	Engine func() Subject
	// ExecNode is the node's name if a caller's function runs its commands.
	ExecNode string
	// ForCommand says that the reader runs the runtimewait command, and so has flags and no Go options.
	ForCommand bool
	// Note ends each fault's message.
	Note string
	// Caveat is what a ready verdict has to admit.
	Caveat string
}

// Verdict is one result in words. Its texts are single lines that are safe to print.
type Verdict struct {
	Endpoint, Source string
	Reason           fault.Reason
	Message, Hint    string
}

// Of returns the verdict on a result.
func (s *Subject) Of(r *probe.Result) Verdict {
	v := Verdict{Endpoint: text.Sanitize(s.Name), Source: text.Printable(s.Source)}
	if s.Name == string(endpoint.Auto) && r.Socket.Address() != "" {
		v.Endpoint = text.Printable(r.Socket.String())
	}
	if r.Ready() {
		v.Reason = fault.ReasonReady
		v.Message = text.Printable(strings.Trim(s.Caveat+"; "+r.Caveat, "; "))
		return v
	}
	message := r.Fault.Message + s.Note
	switch d := r.Diagnosis; {
	case d == nil || d.Cause == "":
	case d.FollowsAnswer:
		message += "; " + d.Cause
	default:
		message = d.Cause + "; " + message
	}
	v.Reason = r.Fault.Kind.Reason
	v.Message = text.Printable(withoutPortsAndClock(message))
	v.Hint = text.Printable(s.hint(r))
	return v
}

// OfFailure is Of for the result that a wait has failed with. If a socket of this machine is missing,
// the hint also names the well-known ones that are live. live lists those, and is called only then.
func (s *Subject) OfFailure(r *probe.Result, live func() []endpoint.Endpoint) Verdict {
	v := s.Of(r)
	if !s.Local || r.Fault.Kind.Reason != fault.ReasonSocketMissing {
		return v
	}
	var others []string
	for _, socket := range live() {
		if socket != r.Socket && !slices.Contains(r.Missing, socket.Address()) {
			others = append(others, socket.String())
		}
	}
	if others != nil {
		v.Hint = text.Printable("a runtime is listening on "+strings.Join(others, " and ")) + ": use that if you meant it, or else " + v.Hint
	}
	return v
}

// NotYetProbed is the result that stands for an endpoint until its first attempt has ended.
var NotYetProbed = probe.Result{}.Failed(fault.Unfinished, "the wait ended before the first attempt")

// volatile matches what Go's errors say of one try: a connection's local port, and the time at which a certificate was checked.
var volatile = text.Pattern(`\S+:\d+->|(current time )\S+ `)

// withoutPortsAndClock lets the same state give the same text.
func withoutPortsAndClock(message string) string {
	if !text.ContainsAny(message, "->", "current time ") {
		return message
	}
	return volatile().ReplaceAllString(message, "$1")
}

// IsInvalid reports whether reason is that of a bad endpoint or option.
func IsInvalid(reason fault.Reason) bool {
	return reason == fault.ReasonInvalidEndpoint || reason == fault.ReasonInvalidOption
}

// String says in one line what the cause is, what it keeps from being ready, and the fix. The same state gives the same text.
func (v Verdict) String() string {
	subject := "container runtime"
	if v.Endpoint != "" && v.Endpoint != string(endpoint.Auto) {
		subject += " at " + v.Endpoint
		if v.Source != "" {
			subject += " (from " + v.Source + ")"
		}
	}
	switch {
	case IsInvalid(v.Reason):
		return v.sentences("Cannot wait for the " + subject)
	case v.Reason == fault.ReasonPreflightFailed:
		return v.sentences("The " + subject + " failed its preflight checks")
	}
	return v.sentences("The " + subject + " is not ready")
}

// Summary is String for several endpoints that are not ready. It names them all, and gives each cause once.
func Summary(verdicts []Verdict) string {
	var parts []string
	for _, group := range ByCause(verdicts) {
		if len(group.Endpoints) == 1 {
			parts = append(parts, group.String())
			continue
		}
		others := strings.Join(group.Endpoints[1:], ", ")
		parts = append(parts, group.String()+". The same goes for "+others)
	}
	return strings.Join(parts, ". Also, ")
}

// sentences ends without a full stop, as Go's errors do, so that a caller can go on and a last command can be copied.
func (v Verdict) sentences(effect string) string {
	line := fmt.Sprintf("%s (%s)", effect, v.Reason)
	if v.Message != "" {
		line = strings.TrimSuffix(v.Message, ".") + ". " + line
	}
	if v.Hint != "" {
		line += ". Fix: " + v.Hint
	}
	return line
}

// Causes returns what a wait's error wraps: the context's errors, if that ended the wait, and the fault's cause.
func Causes(f *fault.Error, contextErrors ...error) []error {
	// Only the caller's own context may match these two.
	if f.Cause == nil || errors.Is(f.Cause, context.DeadlineExceeded) || errors.Is(f.Cause, context.Canceled) {
		return contextErrors
	}
	return append(contextErrors, f.Cause)
}

// CallersCause returns the end of an error's text if the caller gave ctx a cause of its own, and otherwise "".
func CallersCause(ctx context.Context) string {
	cause := context.Cause(ctx)
	if cause == nil || cause == ctx.Err() { //nolint:errorlint // a cause that only wraps the context's error is still the caller's
		return ""
	}
	return ". The caller ended the wait: " + text.Sanitize(cause.Error())
}
