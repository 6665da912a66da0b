package readiness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// record makes seen the endpoint's status, and reports it if the state has changed.
func (w *waiter) record(seen observation) {
	before := w.status
	w.adopt(seen)
	if w.status.Reason != before.Reason || before.Attempts == 1 {
		w.reasonSince = time.Now()
	}
	if stateOf(w.status) != stateOf(before) {
		status := w.status
		status.Conditions = slices.Clone(status.Conditions)
		w.report(status)
	}
}

// recordCutShort uses an unfinished attempt only if no other has been.
func (w *waiter) recordCutShort(seen observation) {
	if w.status.Attempts > 1 {
		return
	}
	if seen.fault.Kind != fault.Silent {
		seen.fault = fault.Newf(fault.NotAsked, "the wait ended during the first attempt: %s", seen.fault.Message)
	}
	w.adopt(seen)
}

func (w *waiter) adopt(seen observation) {
	w.last = seen
	w.status = Status{
		Endpoint: text.Printable(cmp.Or(seen.endpoint, w.target.name)), Source: text.Printable(w.target.source),
		API:     cmp.Or(w.target.api, seen.api),
		Runtime: text.Quote(seen.runtime), Version: text.Quote(seen.version), APIVersion: text.Quote(seen.apiVersion),
		Conditions: seen.conditions, Attempts: w.status.Attempts, Elapsed: w.elapsed(),
	}
	if seen.ready() {
		w.status.Ready, w.status.Reason, w.status.Message = true, ReasonReady, w.target.caveat
		return
	}
	diagnosis := diagnoses[seen.fault.Kind]
	w.status.Reason, w.status.Message = diagnosis.reason, text.Printable(seen.fault.Message+w.target.location())
	w.status.Hint = text.Printable(cmp.Or(seen.hint, w.target.hints[seen.fault.Kind], diagnosis.hint))
}

func (w *waiter) elapsed() time.Duration {
	if w.started.IsZero() {
		return 0
	}
	return time.Since(w.started)
}

// stateOf ignores numbers, so that a message with a counter or a time in it is not news each time.
func stateOf(s Status) string {
	return s.Endpoint + string(s.Reason) + strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, s.Message)
}

// failure returns the error for the last status. contextErrors are given if the context ended the wait.
func (w *waiter) failure(contextErrors ...error) *Error {
	w.status.Elapsed = w.elapsed()
	if w.status.Reason == ReasonSocketMissing && w.target.isLocalSocket {
		w.mentionLiveSockets()
	}
	err := &Error{Status: w.status, Permanent: w.status.Reason.needsPerson(), causes: contextErrors}
	// Only the caller's own context may match these two.
	cause := w.last.fault.Cause
	if cause != nil && !errors.Is(cause, context.DeadlineExceeded) && !errors.Is(cause, context.Canceled) {
		err.causes = append(err.causes, cause)
	}
	return err
}

func (w *waiter) mentionLiveSockets() {
	var others []string
	for _, live := range w.liveSockets() {
		if !slices.ContainsFunc(w.target.sockets, func(s socket) bool { return s.Endpoint == live }) {
			others = append(others, live.String())
		}
	}
	if others != nil {
		w.status.Hint = text.Printable("a runtime is listening on " + strings.Join(others, " and ") + ": use that if you meant it, or else " + w.status.Hint)
	}
}
