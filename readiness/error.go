package readiness

import "github.com/runtimewait/runtimewait/internal/verdict"

// Error is every failure of this package. Its text is one line: the cause, what is not ready, and the fix.
// The same state gives the same text, so it can go into a Kubernetes condition without causing an update each time.
type Error struct {
	// Status is the last one seen. For [WaitForAll] it is that of the endpoint that was given up on, or of the first that is not ready.
	Status Status
	// Permanent says that waiting alone will not help, whether or not the grace period has run out.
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
