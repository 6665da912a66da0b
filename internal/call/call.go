// Package call runs one wait, check or watch of a list of endpoints. Package readiness and the command are fronts for it.
package call

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// errGaveUpOnAnother ends the other endpoints of a call when it gives up on one.
var errGaveUpOnAnother = errors.New("the wait gave up on another endpoint")

// Outcome is how a call ended for one endpoint.
type Outcome struct {
	Status Status
	Report preflight.Report
	// Failure is nil if all is well. After a failed check, Status is still that of the ready runtime.
	Failure *Failure
}

// Run returns an outcome for each endpoint. The failure is nil only if all is well with every one.
func Run(ctx context.Context, endpoints []string, config Config) ([]Outcome, *Failure) {
	c := newCall(ctx, endpoints, config)
	failure := c.run(ctx)
	outcomes := make([]Outcome, len(c.waiters))
	for i, w := range c.waiters {
		outcomes[i] = Outcome{Status: w.status, Report: w.checks, Failure: w.failure}
	}
	return outcomes, failure
}

// call has a waiter for each endpoint, and what they share.
type call struct {
	config  Config
	waiters []*waiter

	started time.Time
	// invalid is the first thing that is wrong with the endpoints or the options, or nil.
	invalid *Failure
	// liveSockets lists this machine's well-known sockets that are in use. It looks once for the whole call.
	liveSockets func() []endpoint.Endpoint
	// localDiagnoses counts the sockets of this machine that have needed a diagnosis.
	localDiagnoses atomic.Int32
}

// newCall checks the config and resolves the endpoints. It dials nothing.
func newCall(ctx context.Context, endpoints []string, config Config) *call {
	c := &call{config: config, started: time.Now()}
	c.liveSockets = sync.OnceValue(func() []endpoint.Endpoint { return dial.LiveSockets(config.Target.Root) })
	badOption := c.config.complete(endpoints)
	for index, spelled := range endpoints {
		w := &waiter{call: c, index: index, begun: func() {}}
		w.resolve(ctx, spelled, badOption)
		c.waiters = append(c.waiters, w)
		if c.invalid == nil {
			c.invalid = w.failure
		}
	}
	if len(endpoints) == 0 {
		w := &waiter{call: c, target: target.Unresolved("", &config.Target)}
		w.refuse(fault.Newf(fault.BadEndpoint, "no endpoint is given"))
		c.invalid = w.failure
	}
	return c
}

// run waits for all the endpoints, and returns nil only if all is well with every one.
func (c *call) run(ctx context.Context) *Failure {
	if c.invalid != nil {
		return c.invalid
	}
	if contradiction := c.config.Target.Contradiction; contradiction != "" && c.config.Warn != nil {
		c.config.Warn(contradiction)
	}
	if c.config.Started != nil {
		c.config.Started(c.statuses())
	}
	shared, end := context.WithCancelCause(ctx)
	stop := func() { end(nil) }
	defer stop()
	c.config.Target.Relay.Open(stop)
	defer c.config.Target.Relay.Close()

	c.config.Loop.Limiter = newLimiter(c.waiters)

	var gaveUp atomic.Pointer[Failure]
	runOne := func(w *waiter) {
		givesUp := w.run(shared)
		if givesUp && c.config.Loop.Mode == wait.UntilReady {
			gaveUp.CompareAndSwap(nil, w.failure)
			end(errGaveUpOnAnother)
		}
	}
	report := func(w *waiter) {
		if shared.Err() == nil && !c.config.Changed(w.index, w.status) {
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

// summarize names every endpoint that is not ready or, if all are, the first whose checks failed.
func (c *call) summarize(ctx context.Context) *Failure {
	var notReady []*Failure
	var failedChecks *Failure
	for _, w := range c.waiters {
		if w.status.Ready {
			failedChecks = cmp.Or(failedChecks, w.failure)
		} else if w.failure != nil {
			notReady = append(notReady, w.failure)
		}
	}
	if notReady == nil {
		return failedChecks
	}

	// By default it is the deadline that gives up on a permanent fault, so that one leads.
	first := 0
	if c.config.Loop.FailFast == nil {
		first = max(slices.IndexFunc(notReady, func(f *Failure) bool { return f.Status.Reason.Permanent() }), 0)
	}
	summary := &Failure{Status: notReady[first].Status, CallersCause: verdict.CallersCause(ctx)}
	for i, failure := range notReady {
		summary.Causes = append(summary.Causes, failure.Causes...)
		if i != first {
			summary.Others = append(summary.Others, failure.Status.Verdict)
		}
	}
	return summary
}

// statuses has one for each endpoint, in order.
func (c *call) statuses() []Status {
	statuses := make([]Status, len(c.waiters))
	for i, w := range c.waiters {
		statuses[i] = w.status
	}
	return statuses
}
