package readiness

import (
	"fmt"
	"strings"

	"github.com/runtimewait/runtimewait/internal/wait"
)

// Error is every failure of this package. The same state gives the same text, so it can go into a
// Kubernetes condition without causing an update each time.
type Error struct {
	// Status is the last one seen. For [WaitForAll] it is that of the endpoint that was given up on, or of the first that is not ready.
	Status Status
	// Permanent says that waiting alone will not help, whether or not the grace period has run out.
	Permanent bool

	causes []error
	// others are the further endpoints that were not ready when WaitForAll's context ended.
	others []wait.Status
}

func newError(f *wait.Failure) *Error {
	return &Error{Status: newStatus(f.Status), Permanent: f.Status.Permanent, causes: f.Causes, others: f.Others}
}

func (e *Error) Error() string {
	s := e.Status
	first := wait.Status{Endpoint: s.Endpoint, Source: s.Source, Reason: string(s.Reason), Message: s.Message, Hint: s.Hint}.Describe(false)
	if len(e.others) == 0 {
		return first
	}
	lines := []string{fmt.Sprintf("%d container runtimes are not ready:", 1+len(e.others)), first}
	for _, other := range e.others {
		lines = append(lines, other.Describe(false))
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns the context's error, if it ended the wait, and the cause.
func (e *Error) Unwrap() []error { return e.causes }
