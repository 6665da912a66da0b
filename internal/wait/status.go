package wait

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/text"
)

// Status is readiness.Status, and what only the command shows.
type Status struct {
	Endpoint, Source             string
	Ready                        bool
	API                          string
	Runtime, Version, APIVersion string
	Conditions                   []cri.Condition
	Reason, Message, Hint        string
	Permanent                    bool
	Attempts, Restarts           int
	Elapsed                      time.Duration
	Service                      *Service
	// Missing lists the well-known sockets that do not exist.
	Missing []string
}

// Service is readiness.Service.
type Service struct {
	Unit, State string
	Restarts    int
	LastError   string
}

// ReasonReady is the reason of success. The others are those of the kinds of fault.
const ReasonReady = "Ready"

// Failure is readiness.Error.
type Failure struct {
	Status Status
	// Others are the further endpoints that were not ready when the call ended.
	Others []Status
	Causes []error
}

// IsInvalid reports whether the endpoint or an option is invalid.
func (s Status) IsInvalid() bool {
	return s.Reason == string(fault.BadEndpoint.Reason) || s.Reason == string(fault.BadOption.Reason)
}

// FailedPreflight reports whether the runtime is ready, but a check has failed.
func (s Status) FailedPreflight() bool { return s.Reason == string(fault.PreflightFailed.Reason) }

// Describe says in one line what is wrong. Without withTime, the same state gives the same text.
func (s Status) Describe(withTime bool) string {
	subject := "container runtime at " + s.Endpoint
	if s.Source != "" {
		subject += " (from " + s.Source + ")"
	}
	if s.Endpoint == "" || s.Endpoint == string(endpoint.Auto) {
		subject = "container runtime"
	}
	verdict := fmt.Sprintf("%s is not ready (%s)", subject, s.Reason)
	switch {
	case s.IsInvalid():
		verdict = fmt.Sprintf("cannot wait for %s (%s)", subject, s.Reason)
	case s.FailedPreflight():
		verdict = fmt.Sprintf("%s failed its preflight checks (%s)", subject, s.Reason)
	case withTime:
		verdict = fmt.Sprintf("%s is not ready (%s, after %s)", subject, s.Reason, text.Duration(s.Elapsed))
	}
	return strings.TrimSuffix(verdict+": "+s.Message+"; "+s.Hint, "; ")
}

func statusOf(t *target.Target, r *poll.Result, elapsed time.Duration) Status {
	s := Status{
		Endpoint: text.Sanitize(t.Name), Source: text.Printable(t.Source), API: cmp.Or(t.API, r.API),
		Runtime: text.Sanitize(r.Runtime), Version: text.Sanitize(r.Version), APIVersion: text.Sanitize(r.APIVersion),
		Conditions: r.Conditions, Attempts: r.Attempts, Restarts: r.Restarts, Elapsed: elapsed, Missing: r.Missing,
	}
	address := r.Socket.Address()
	if t.Renames && address != "" {
		s.Endpoint = text.Printable(r.Socket.String())
	}
	if r.Ready() {
		s.Ready, s.Reason, s.Message = true, ReasonReady, strings.Trim(t.Caveat+"; "+r.Caveat, "; ")
		return s
	}

	message := r.Fault.Message
	if t.Discovers && !t.Renames && !strings.Contains(message, address) {
		message = "at " + address + ", " + message
	}
	if r.Service.Cause != "" {
		message = r.Service.Cause + "; " + message
	}
	if t.Location != nil {
		message += t.Location()
	}
	s.Reason, s.Permanent = string(r.Fault.Kind.Reason), r.Fault.Kind.Permanent()
	s.Message, s.Hint = text.Printable(withoutPortsAndClock(message)), text.Printable(hint(&t.Place, r))
	if d := r.Service; d.Unit != "" {
		s.Service = &Service{Unit: d.Unit, State: d.State, Restarts: d.Restarts, LastError: d.LastError}
	}
	return s
}

// volatile matches what Go's errors say of one try: a connection's local port, and the time at which a certificate was checked.
var volatile = text.Pattern(`\S+:\d+->|(current time )\S+ `)

// withoutPortsAndClock lets the same state give the same text.
func withoutPortsAndClock(message string) string {
	if !text.ContainsAny(message, "->", "current time ") {
		return message
	}
	return volatile().ReplaceAllString(message, "$1")
}

// stateOf returns what has to differ for a status to be news. A counter, a time or an ID in a text is not.
func stateOf(s *Status, r *poll.Result) string {
	parts := []string{s.Endpoint, s.Reason, s.Runtime, s.Version, strconv.Itoa(s.Restarts), withoutNumbers(s.Message), withoutNumbers(s.Hint)}
	if r.Fault != nil {
		parts = append(parts, strconv.Itoa(r.Fault.HTTPStatus))
	}
	if s.Service != nil {
		parts = append(parts, s.Service.Unit)
	}
	for _, c := range s.Conditions {
		parts = append(parts, c.Type, strconv.FormatBool(c.Status), c.Reason, withoutNumbers(c.Message))
	}
	return strings.Join(parts, "\n")
}

// withoutNumbers keeps only the words that have no digit, so that 900ms and 1.2s are alike.
func withoutNumbers(s string) string {
	words := strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }), " ")
}
