package wait

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/text"
)

// waiter follows one endpoint.
type waiter struct {
	target      target.Target
	liveSockets func() []endpoint.Endpoint
	started     time.Time
	reported    string // the state that was last reported
	outcome     Outcome
	// socket and fault are from the last result. The whole of it would keep a closed connection's buffers until the call ends.
	socket endpoint.Endpoint
	fault  *fault.Error
}

// newWaiter returns one even for an invalid endpoint, since its status says what is wrong.
func newWaiter(t target.Target, invalid error, liveSockets func() []endpoint.Endpoint) *waiter {
	w := &waiter{target: t, liveSockets: liveSockets}
	w.adopt(&poll.Result{Result: probe.Failure(cmp.Or(invalid, error(fault.Newf(fault.Unfinished, "the wait ended before the first attempt"))))})
	return w
}

// run fills in the outcome, and reports whether it gave up before ctx ended.
func (w *waiter) run(ctx context.Context, config Config, polling poll.Config, report func(Status)) (gaveUp bool) {
	w.started = time.Now()
	for result := range poll.Attempts(ctx, &w.target, polling) {
		if w.adopt(&result); !result.CutShort {
			w.reportChange(&result, report)
		}
		switch {
		case result.Ready() && config.Preflight != nil:
			w.inspect(ctx, result, *config.Preflight, report)
			return false
		case result.Ready() && config.Mode != Watch:
			return false
		case result.Final:
			w.outcome.Failure = w.failure()
			return true
		}
	}
	if config.Mode != Watch {
		w.outcome.Failure = w.failure(ctx.Err(), context.Cause(ctx))
	}
	return false
}

func (w *waiter) adopt(result *poll.Result) {
	w.socket, w.fault = result.Socket.Endpoint, result.Fault
	w.outcome.Status = statusOf(&w.target, result, w.elapsed())
}

func (w *waiter) reportChange(result *poll.Result, report func(Status)) {
	if state := stateOf(&w.outcome.Status, result); state != w.reported {
		w.reported = state
		report(w.outcome.Status)
	}
}

func (w *waiter) elapsed() time.Duration {
	if w.started.IsZero() {
		return 0
	}
	return time.Since(w.started)
}

// failure returns the one for the last status. contextErrors are given if the context ended the wait.
func (w *waiter) failure(contextErrors ...error) *Failure {
	status := &w.outcome.Status
	status.Elapsed = w.elapsed()
	if status.Reason == string(fault.SocketMissing.Reason) && w.target.Local {
		status.Hint = w.mentionLiveSockets() + status.Hint
	}
	failure := &Failure{Status: *status, Causes: contextErrors}
	// Only the caller's own context may match these two.
	if cause := w.fault.Cause; cause != nil && !errors.Is(cause, context.DeadlineExceeded) && !errors.Is(cause, context.Canceled) {
		failure.Causes = append(failure.Causes, cause)
	}
	return failure
}

func (w *waiter) mentionLiveSockets() string {
	var others []string
	for _, live := range w.liveSockets() {
		if live != w.socket && !slices.Contains(w.outcome.Status.Missing, live.Address()) {
			others = append(others, live.String())
		}
	}
	if others == nil {
		return ""
	}
	return text.Printable("a runtime is listening on "+strings.Join(others, " and ")) + ": use that if you meant it, or else "
}
