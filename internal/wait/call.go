// Package wait runs one call of the library or the command: it resolves the endpoints, polls them together,
// and turns their results into statuses and a failure.
package wait

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/poll"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/preflight"
)

// Outcome is how a call ended for one endpoint.
type Outcome struct {
	Status Status
	Report preflight.Report
	// Failure is nil if all is well. After a failed check, Status is still that of the ready runtime.
	Failure *Failure
}

// Report receives a change to the endpoint with the given index. It returns false to end the call.
type Report func(index int, status Status) bool

var errGaveUpOnAnother = errors.New("the wait gave up on another endpoint")

// Call is a set of endpoints that are resolved and not yet dialed.
type Call struct {
	config  Config
	waiters []*waiter
	invalid *Failure
	panics  *panicRelay
}

// New resolves the endpoints. badOption, if not nil, is the caller's own complaint about the options.
func New(endpoints []string, config Config, badOption error) *Call {
	c := &Call{config: config, panics: new(panicRelay)}
	if badOption == nil {
		badOption = config.Validate(endpoints)
	}
	options := c.panics.guard(config.targetOptions())
	liveSockets := sync.OnceValue(discover.LiveSockets)
	for _, spelled := range endpoints {
		var t target.Target
		var invalid error
		if badOption != nil {
			invalid = fault.From(badOption, fault.BadOption)
		} else {
			t, invalid = target.New(spelled, options)
		}
		t.Name = cmp.Or(t.Name, endpoint.Redact(spelled))
		w := newWaiter(t, invalid, liveSockets)
		if c.waiters = append(c.waiters, w); invalid != nil {
			w.outcome.Failure = w.failure()
			c.invalid = cmp.Or(c.invalid, w.outcome.Failure)
		}
	}
	if len(endpoints) == 0 {
		c.invalid = newWaiter(target.Target{}, fault.Newf(fault.BadEndpoint, "no endpoint is given"), nil).failure()
	}
	return c
}

// Invalid returns the first thing that is wrong with the endpoints or the options, or nil.
func (c *Call) Invalid() *Failure { return c.invalid }

// Outcomes has one for each endpoint, in order. It is not for use during Run.
func (c *Call) Outcomes() []Outcome {
	outcomes := make([]Outcome, len(c.waiters))
	for i, w := range c.waiters {
		outcomes[i] = w.outcome
	}
	return outcomes
}

// Run polls the endpoints together, and returns nil only if all is well with every one.
//
// report may be nil. It is called in the caller's goroutine and never once ctx has ended, and the
// endpoint stands still meanwhile. A panic in one of the caller's functions is raised there too.
func (c *Call) Run(ctx context.Context, report Report) *Failure {
	if c.invalid != nil {
		return c.invalid
	}
	shared, end := context.WithCancelCause(ctx)
	stop := func() { end(nil) }
	defer stop()
	c.panics.open(stop)
	defer c.panics.raise()
	deliver := func(index int, status Status) {
		if report != nil && shared.Err() == nil && !report(index, status) {
			stop()
		}
	}

	targets := make([]*target.Target, len(c.waiters))
	for i, w := range c.waiters {
		targets[i] = &w.target
	}
	polling := c.config.pollConfig(poll.NewLimiter(targets))
	var gaveUp *Failure
	var first sync.Once
	run := func(i int, deliver func(int, Status)) {
		w := c.waiters[i]
		if w.run(shared, c.config, polling, func(s Status) { deliver(i, s) }) && c.config.Mode == UntilReady {
			first.Do(func() { gaveUp = w.outcome.Failure })
			end(errGaveUpOnAnother)
		}
	}
	if len(c.waiters) == 1 {
		run(0, deliver)
	} else {
		fanOut(len(c.waiters), run, deliver, stop)
	}
	return cmp.Or(gaveUp, c.summarize())
}

// fanOut calls run for each index in a goroutine of its own, and deliver in this one.
func fanOut(count int, run func(int, func(int, Status)), deliver func(int, Status), stop func()) {
	type change struct {
		index  int
		status Status
	}
	changes, delivered, abandoned := make(chan change), make(chan struct{}), make(chan struct{})
	send := func(index int, status Status) {
		select {
		case changes <- change{index, status}:
			select {
			case <-delivered:
			case <-abandoned:
			}
		case <-abandoned:
		}
	}
	var workers sync.WaitGroup
	for i := range count {
		workers.Go(func() { run(i, send) })
	}
	go func() {
		workers.Wait()
		close(changes)
	}()
	defer func() { // deliver may panic, or end the goroutine as t.Fatal does
		stop()
		close(abandoned)
		workers.Wait()
	}()
	for c := range changes {
		deliver(c.index, c.status)
		delivered <- struct{}{}
	}
}

// summarize names every endpoint that is not ready or, if all are, the first whose checks failed.
func (c *Call) summarize() *Failure {
	var summary, failedChecks *Failure
	for _, w := range c.waiters {
		switch failure := w.outcome.Failure; {
		case failure == nil:
		case w.outcome.Status.Ready:
			failedChecks = cmp.Or(failedChecks, failure)
		case summary == nil:
			summary = &Failure{Status: failure.Status, Causes: slices.Clone(failure.Causes)}
		default:
			summary.Others, summary.Causes = append(summary.Others, failure.Status), append(summary.Causes, failure.Causes...)
		}
	}
	return cmp.Or(summary, failedChecks)
}
