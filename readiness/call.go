package readiness

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/sysroot"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// errGaveUpOnAnother ends the other endpoints of a call when it gives up on one.
var errGaveUpOnAnother = errors.New("the wait gave up on another endpoint")

// call is one use of an entry point: a waiter for each endpoint, and what they share.
type call struct {
	options options
	waiters []*waiter
	// changed receives each change, in the caller's goroutine. It returns false to end the call, and may be nil.
	changed func(index int, status Status, missing []string) bool
	started time.Time
	// invalid is the first thing that is wrong with the endpoints or the options, or nil.
	invalid *Error
	// liveSockets lists this machine's well-known sockets that are in use. It looks once for the whole call.
	liveSockets func() []endpoint.Endpoint
	// localDiagnoses counts the sockets of this machine that have needed a diagnosis.
	localDiagnoses atomic.Int32
}

// newCall checks the options and resolves the endpoints. It dials nothing.
func newCall(ctx context.Context, endpoints []string, mode wait.Mode, checks *preflight.Config, opts []Option) *call {
	root := sysroot.From(ctx)
	c := &call{liveSockets: sync.OnceValue(func() []endpoint.Endpoint { return dial.LiveSockets(root) })}
	c.options = options{
		loop:      wait.Config{Mode: mode, FailFast: true, Grace: wait.DefaultGrace},
		target:    target.Options{Root: root, Relay: new(callback.Relay)},
		preflight: checks,
	}
	badOption := c.options.apply(opts, endpoints)
	for index, spelled := range endpoints {
		w := &waiter{call: c, index: index}
		w.resolve(spelled, badOption)
		c.waiters = append(c.waiters, w)
		if c.invalid == nil {
			c.invalid = w.failure
		}
	}
	if len(endpoints) == 0 {
		w := &waiter{call: c, target: target.Unresolved("")}
		w.refuse(fault.Newf(fault.BadEndpoint, "no endpoint is given"))
		c.invalid = w.failure
	}
	return c
}

// run waits for all the endpoints, and returns nil only if all is well with every one.
func (c *call) run(ctx context.Context) error {
	if c.invalid != nil {
		return c.invalid
	}
	if c.options.contradiction != "" && c.options.logger != nil {
		c.options.logger.WarnContext(ctx, c.options.contradiction)
	}
	shared, end := context.WithCancelCause(ctx)
	stop := func() { end(nil) }
	defer stop()
	c.options.target.Relay.Open(stop)
	defer c.options.target.Relay.Close()

	c.started = time.Now()
	costs := make([]wait.Cost, len(c.waiters))
	for i, w := range c.waiters {
		costs[i] = w.target.Cost()
	}
	c.options.loop.Limiter = wait.NewLimiter(costs)

	var gaveUp atomic.Pointer[Error]
	runOne := func(w *waiter) {
		givesUp := w.run(shared)
		if givesUp && c.options.loop.Mode == wait.UntilReady {
			gaveUp.CompareAndSwap(nil, w.failure)
			end(errGaveUpOnAnother)
		}
	}
	report := func(w *waiter) {
		if shared.Err() == nil && !c.report(ctx, w) {
			stop()
		}
	}
	if len(c.waiters) == 1 {
		c.waiters[0].report = report
		runOne(c.waiters[0])
	} else {
		runSideBySide(c.waiters, runOne, report, stop)
	}

	if failure := gaveUp.Load(); failure != nil {
		return failure
	}
	return c.summarize(ctx)
}

// hasListener reports whether anybody wants to hear of changes.
func (c *call) hasListener() bool {
	return c.options.logger != nil || c.options.progress != nil || c.changed != nil
}

// report passes a waiter's status on. Each receiver gets a copy that it may keep or change.
func (c *call) report(ctx context.Context, w *waiter) (goOn bool) {
	if logger := c.options.logger; logger != nil {
		logger.LogAttrs(ctx, slog.LevelInfo, "container runtime state changed", slog.Attr{Key: "runtime", Value: w.status.LogValue()})
	}
	if c.options.progress != nil && ctx.Err() == nil { // logging takes time too
		c.options.progress(w.status.clone())
	}
	return c.changed == nil || c.changed(w.index, w.status.clone(), w.missing)
}

// summarize names every endpoint that is not ready or, if all are, the first whose checks failed.
func (c *call) summarize(ctx context.Context) error {
	var summary, failedChecks *Error
	for _, w := range c.waiters {
		switch {
		case w.failure == nil:
		case w.status.Ready:
			failedChecks = cmp.Or(failedChecks, w.failure)
		case summary == nil:
			first := *w.failure
			first.causes = slices.Clone(first.causes)
			summary = &first
		default:
			summary.others = append(summary.others, w.failure.Status.verdict())
			summary.causes = append(summary.causes, w.failure.causes...)
		}
	}
	switch {
	case summary != nil:
		summary.callersCause = verdict.CallersCause(ctx)
		return summary
	case failedChecks != nil:
		return failedChecks
	}
	return nil
}

// statuses has one for each endpoint, in order.
func (c *call) statuses() []Status {
	statuses := make([]Status, len(c.waiters))
	for i, w := range c.waiters {
		statuses[i] = w.status.clone()
	}
	return statuses
}
