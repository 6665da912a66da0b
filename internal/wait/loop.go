// Package wait probes a target until it is ready. It decides how long to sleep between attempts, when to give up,
// and how many attempts start at once. It goes by a result's fault and by what an attempt costs, and sends no request itself.
package wait

import (
	"context"
	"iter"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// Target is what the loop probes.
type Target interface {
	probe.Prober
	// WatchForChange is called before each sleep. Its channel delivers when there is a reason to probe sooner.
	WatchForChange() <-chan struct{}
	Cost() Cost
}

// Diagnoser finds out in the background why a target is not ready.
type Diagnoser interface {
	// Observe takes the result of each attempt, and the time at which that began.
	Observe(result *probe.Result, began time.Time)
	// Found delivers when Explain has something new.
	Found() <-chan struct{}
	// Explain adds what is known to the latest result.
	Explain(result *probe.Result)
}

// Mode says when the loop is done with a target.
type Mode int

// The modes.
const (
	UntilReady Mode = iota
	Once            // after one attempt
	Watch           // never
)

// OnceTimeout is how long a single attempt may take, its diagnosis included.
const OnceTimeout = 10 * time.Second

// Config says how often to try, and for how long.
type Config struct {
	Mode Mode
	// Backoff is the caller's, or zero for the default, which adapts to the state and to what an attempt costs.
	Backoff Backoff
	// FailFast is how long one permanent reason may hold, which may be [Never]. It is nil for the default.
	// Only UntilReady ever gives up.
	FailFast *time.Duration
	// KeepOpen says that closing a connection between two attempts would lose a restart.
	KeepOpen bool
	// Limiter is shared by the endpoints of one call.
	Limiter *Limiter
}

// Result is what is known after an attempt, or after a diagnosis has added to it.
type Result struct {
	probe.Result
	Attempts int
	// Final says that the loop ends here by its own choice: the target is ready, it was to try once, or it gives up.
	Final bool
	// CutShort says that the context ended during the attempt.
	CutShort bool
}

// Attempts probes target until a result is Final, ctx ends or the consumer stops. diagnoser may be nil.
//
//   - A ready result always comes straight from an attempt, and its session is usable while it is being consumed.
//   - Nothing is dialed once ctx is done, and an attempt that ctx cuts short keeps the cause before it.
//   - No attempt begins while a result is being consumed, and none is still running when the loop has ended.
func Attempts(ctx context.Context, target Target, diagnoser Diagnoser, config Config) iter.Seq[*Result] {
	if diagnoser == nil {
		diagnoser = noDiagnoser{}
	}
	return func(yield func(*Result) bool) {
		l := &loop{target: target, diagnoser: diagnoser, config: config, yield: yield}
		end, hasDeadline := ctx.Deadline()
		l.hasDeadline = hasDeadline
		l.pacer = newPacer(config, end)
		defer l.files.release()
		for {
			if !l.attempt(ctx) {
				return
			}
			if !l.sleep(ctx) {
				return
			}
		}
	}
}

// loop's methods return false when the loop is over.
type loop struct {
	target    Target
	diagnoser Diagnoser
	config    Config
	yield     func(*Result) bool
	pacer     *pacer
	// files is held from before an attempt until the sleep, if open files are scarce.
	files slot
	// hung says that the latest attempt waited long and got no answer.
	hung bool

	hasDeadline bool
	attempts    int
	last        *probe.Result // nil until an attempt has ended
	// reason is that of the latest report, which has held since reasonSince. It is "" for ready.
	reason      fault.Reason
	reasonSince time.Time
}

// attempt probes once and reports the result.
func (l *loop) attempt(ctx context.Context) bool {
	// The limiter blocks only when many attempts start at once.
	cost := l.target.Cost()
	l.files.release()
	var start slot
	var admitted bool
	l.files, start, admitted = l.config.Limiter.admit(ctx, cost, l.hung)
	if !admitted {
		return false
	}
	l.attempts++
	began := time.Now()
	result := l.probe(ctx, start)
	if result == nil {
		return false
	}
	if !result.Ready() && dial.Expired(ctx) {
		l.reportCutShort(result, began)
		return false
	}
	took := time.Since(began)
	l.last = result
	l.hung = !result.Answered() && took > cost.hungAfter()
	if l.mustClose(result) {
		l.target.Reset()
	}
	l.pacer.observe(result, took, l.target.Cost().Commands)
	l.diagnoser.Observe(result, began)
	if l.retriesCrowdedAttempt() {
		return true
	}
	return l.report(l.explained())
}

// mustClose reports whether another endpoint needs the files of this one's connections.
// A runtime that has yet to stay up keeps them, since a new connection would start its time again.
func (l *loop) mustClose(result *probe.Result) bool {
	return l.config.Limiter.scarce() && !l.config.KeepOpen && !result.Ready() && !fault.Has(result.Fault, fault.Unstable)
}

// probe runs the prober in a goroutine, so that a diagnosis can be reported while a runtime is silent, and then releases start.
// It returns nil if that report ended the loop, or if a caller's function ended the goroutine, as t.Fatal does.
func (l *loop) probe(ctx context.Context, start slot) *probe.Result {
	ctx, cancel := context.WithCancel(ctx)
	var result *probe.Result
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer start.release()
		found := l.target.Probe(ctx)
		result = &found
	}()
	defer func() {
		cancel()
		<-done
	}()
	for {
		select {
		case <-done:
			return result
		case <-l.diagnoser.Found():
			if !l.reportDiagnosis() {
				return nil
			}
		}
	}
}

// retriesCrowdedAttempt is the exception to a single attempt: the call's other endpoints may have crowded this one out.
func (l *loop) retriesCrowdedAttempt() bool {
	const mostAttempts = 10
	crowded := l.last.Fault != nil && l.last.Fault.Kind.Pace.Crowding && l.config.Limiter.endpoints > 1
	return l.config.Mode == Once && crowded && l.attempts < mostAttempts
}

// report decides whether a result is the last, and yields it.
func (l *loop) report(result *Result) bool {
	var reason fault.Reason
	if result.Fault != nil {
		reason = result.Fault.Kind.Reason
	}
	if reason != l.reason {
		l.reason = reason
		l.reasonSince = time.Now()
	}
	switch l.config.Mode {
	case Once:
		result.Final = true
	case UntilReady:
		// A stale fault may predate a repair, so only a fresh one ends the wait.
		givesUp := l.graceLeft() <= 0 && !result.Stale
		result.Final = result.Ready() || givesUp
	case Watch:
	}
	return l.yield(result) && !result.Final
}

// reportDiagnosis repeats the latest failure with what has been found since. A single attempt reports only at its end.
func (l *loop) reportDiagnosis() bool {
	if l.config.Mode == Once || l.last.Ready() {
		return true
	}
	result := l.explained()
	// Only a fault that the diagnosis itself has found is fresh. The attempt's may predate a repair.
	if result.Fault == l.last.Fault {
		result.Stale = true
	}
	return l.report(result)
}

// reportCutShort uses the unfinished attempt only if the runtime answered in it, or no other has finished.
func (l *loop) reportCutShort(unfinished *probe.Result, began time.Time) {
	// A dial or a login that had less time may be healthy, and must not be reported as unreachable.
	const longEnough = 2 * time.Second
	if unfinished.Answered() || l.last == nil {
		if !unfinished.Answered() && unfinished.Fault.Kind != fault.Silent && time.Since(began) < longEnough {
			unfinished.Fault = fault.Newf(fault.Unfinished, "the wait ended during the first attempt: %s", unfinished.Fault.Message)
		}
		l.last = unfinished
		l.diagnoser.Observe(unfinished, time.Now())
	}
	result := l.explained()
	result.CutShort = true
	l.yield(result)
}

func (l *loop) explained() *Result {
	result := &Result{Result: *l.last, Attempts: l.attempts}
	l.diagnoser.Explain(&result.Result)
	return result
}

// sleep lasts until the next attempt is due, or the target has changed.
func (l *loop) sleep(ctx context.Context) bool {
	l.files.release()
	limit := l.graceLeft()
	if limit <= 0 {
		// The grace period is over, but we give up only after a fresh failure, so sleep as usual.
		limit = Never
	}
	changed := l.target.WatchForChange()
	pause, wakeable := l.pacer.next(limit)
	if !wakeable {
		changed = nil
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
			return true
		case <-changed:
			l.pacer.woken()
			return true
		case <-l.diagnoser.Found():
			if !l.reportDiagnosis() {
				return false
			}
		case <-ctx.Done():
			return false
		}
	}
}

type noDiagnoser struct{}

func (noDiagnoser) Observe(*probe.Result, time.Time) {}
func (noDiagnoser) Found() <-chan struct{}           { return nil }
func (noDiagnoser) Explain(*probe.Result)            {}

// Wakeup is a channel for [Target.WatchForChange].
type Wakeup chan struct{}

// NewWakeup returns one that remembers a single wake until the next sleep.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Wake never blocks.
func (w Wakeup) Wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}
