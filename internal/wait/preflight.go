package wait

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

const (
	// inspectionTimeout bounds the checks of a caller with no deadline. What is unread by then is unknown.
	inspectionTimeout = time.Minute
	// responseTimeout is how long a responsive runtime takes to describe itself, at most.
	responseTimeout = 10 * time.Second
	// slowResponse is when the checks that need only files stop waiting for that.
	slowResponse = time.Second
)

var errUnfinished = errors.New("the wait ended before it answered")

// inspect runs the checks on a runtime that has just been found ready, and fills in the outcome.
func (w *waiter) inspect(ctx context.Context, ready poll.Result, config preflight.Config, report func(Status)) {
	readyStatus := w.outcome.Status
	w.outcome.Report = w.runChecks(ctx, ready.Result, config)
	var messages, hints []string
	for i := range w.outcome.Report.Findings {
		f := &w.outcome.Report.Findings[i]
		if f.Message, f.Hint = text.Sanitize(f.Message), text.Sanitize(f.Hint); f.Result == preflight.Fail {
			messages, hints = append(messages, string(f.Check)+": "+f.Message), append(hints, f.Hint)
		}
	}
	switch {
	case errors.Is(context.Cause(ctx), errGaveUpOnAnother): // this one stays ready
	case ctx.Err() != nil:
		ready.Result = ready.Failed(fault.Unfinished, "%s was ready, but the wait ended during the preflight checks", ready.Title())
		w.adopt(&ready)
		w.outcome.Failure = w.failure(ctx.Err(), context.Cause(ctx))
	case messages != nil:
		ready.Result = ready.Failed(fault.PreflightFailed, "%s", strings.Join(messages, "; "))
		w.adopt(&ready)
		w.outcome.Status.Hint = strings.Join(hints, "; ")
		w.reportChange(&ready, report)
		w.outcome.Failure, w.outcome.Status = w.failure(), readyStatus
	}
}

func (w *waiter) runChecks(ctx context.Context, ready probe.Result, config preflight.Config) preflight.Report {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	identity, described := ready.Identity(), make(chan preflight.Runtime, 1)
	if ready.API == runtimes.Docker {
		identity.ClientAPIVersion = w.target.ClientAPIVersion
	}
	go func() { described <- describe(ctx, ready, identity) }()
	select {
	case facts := <-described:
		return w.check(ctx, config, facts)
	case <-time.After(slowResponse):
	}
	// These findings stand if ctx ends before the runtime has answered.
	facts := identity
	facts.Err = errUnfinished
	soFar := w.check(ctx, config, facts)
	if facts = <-described; ctx.Err() != nil {
		return soFar
	}
	return w.check(ctx, config, facts)
}

func describe(ctx context.Context, ready probe.Result, identity preflight.Runtime) preflight.Runtime {
	limited, cancel := probe.WithLimit(ctx, responseTimeout)
	defer cancel()
	facts := ready.Describe(limited, identity)
	switch {
	case facts.Err == nil:
	case ctx.Err() != nil:
		facts.Err = errUnfinished
	case errors.Is(context.Cause(limited), dial.ErrTimedOut):
		facts.Err = context.DeadlineExceeded
	}
	return facts
}

func (w *waiter) check(ctx context.Context, config preflight.Config, facts preflight.Runtime) (report preflight.Report) {
	if w.target.Node == nil {
		return preflight.Run(config, facts, nil)
	}
	w.target.Node.ReadFiles(ctx, w.socket.Address(), func(files fs.FS, pid int) {
		facts.PID = pid
		report = preflight.Run(config, facts, files)
	})
	return report
}
