package call

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// Status is what is known of one endpoint. readiness.Status documents the fields.
type Status struct {
	verdict.Verdict
	// Cause is the part of the message that a diagnosis has found, or "".
	Cause                        string
	Ready                        bool
	API                          string
	Runtime, Version, APIVersion string
	Conditions                   []probe.Condition
	// Missing lists the well-known sockets that do not exist.
	Missing  []string
	Attempts int
	Elapsed  time.Duration
	Restarts int
	// Service is nil unless a diagnosis has found the systemd unit that owns the socket.
	Service *probe.Service
}

// Failure is why a call, or one endpoint of it, has failed.
type Failure struct {
	Status Status
	// Causes are the context's errors, if it ended the wait, and the fault's.
	Causes []error
	// Others are the further endpoints that were not ready when the context ended.
	Others []verdict.Verdict
	// CallersCause ends the error's text if the caller gave the context a cause.
	CallersCause string
}

// newStatus leaves Elapsed to its caller.
func newStatus(subject *verdict.Subject, v verdict.Verdict, r *wait.Result) Status {
	status := Status{
		Verdict: v, Ready: r.Ready(), API: cmp.Or(subject.API, r.API),
		Runtime: text.Sanitize(r.Runtime), Version: text.Sanitize(r.Version), APIVersion: text.Sanitize(r.APIVersion),
		Conditions: r.Conditions, Missing: r.Missing, Attempts: r.Attempts, Restarts: r.Restarts,
	}
	d := r.Diagnosis
	if d != nil && !d.FollowsAnswer {
		status.Cause = d.Cause
	}
	if d != nil && d.Unit != "" {
		status.Service = &d.Service
	}
	return status
}

// CauseKey is the same for two statuses with one cause. The symptoms of a crash loop take turns, but its cause stays.
func (s *Status) CauseKey() string {
	switch {
	case s.Cause != "":
		return withoutNumbers(s.Cause)
	case s.Reason == fault.ReasonUnstable: // its message has the latest symptom
		return string(s.Reason)
	}
	return s.Endpoint + "\n" + withoutNumbers(s.Message)
}

// stateOf returns what has to differ for a status to be news. A counter, a time or an ID in a text is not.
func stateOf(s *Status, f *fault.Error) string {
	parts := []string{s.Endpoint, string(s.Reason), s.Runtime, s.Version, strconv.Itoa(s.Restarts), withoutNumbers(s.Message), withoutNumbers(s.Hint)}
	if f != nil {
		parts = append(parts, strconv.Itoa(f.HTTPStatus))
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
