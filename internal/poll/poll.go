// Package poll has the retry loop, its backoff and the concurrency limit. It knows no protocol.
package poll

import (
	"context"
	"iter"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
)

// OnceTimeout is how long a single attempt may take, its diagnosis included.
const OnceTimeout = 10 * time.Second

// Config says how often to try, and for how long.
type Config struct {
	// Backoff is the caller's, or zero for the default, which adapts to what an attempt costs.
	Backoff Backoff
	// Once makes one attempt.
	Once bool
	// GiveUp ends the attempts when one permanent reason has held for Grace.
	GiveUp bool
	Grace  time.Duration
	// FailOnDeadService makes a failed, masked or crash-looping unit a permanent fault.
	FailOnDeadService bool
	// KeepOpen says that closing a connection between two attempts would lose a restart.
	KeepOpen bool
	// Limiter is shared by the endpoints of one call.
	Limiter *Limiter
}

// Result is what is known after an attempt, or after a diagnosis has added to it.
type Result struct {
	probe.Result
	// Service says why the daemon is not serving, if that is known.
	Service  diagnose.Diagnosis
	Attempts int
	// Final says that the loop ends here by its own choice: it was to try once, or has given up.
	Final bool
	// CutShort says that the context ended during the attempt.
	CutShort bool
}

// Attempts is the one retry loop. It goes on, after a ready result too, until the consumer stops, ctx ends or a result is Final.
//
//   - A ready result always comes straight from an attempt.
//   - Nothing is dialed once ctx is done, and an attempt that ctx cuts short keeps the cause before it.
//   - A diagnosis runs alongside, and never holds an attempt back.
//   - The target is closed at the end.
func Attempts(ctx context.Context, t *target.Target, config Config) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		ctx, cancel := context.WithCancel(ctx)
		l := &loop{target: t, config: config, pacer: newPacer(config, t), diagnoser: newDiagnoser(t, config.Limiter.forDiagnosis(t)), attempted: make(chan *probe.Result, 1)}
		defer l.close(cancel)
		for l.attempt(ctx, yield) {
			if !l.retriesLogin() && !l.report(yield) || !l.sleep(ctx, yield) {
				return
			}
		}
	}
}

type loop struct {
	target    *target.Target
	config    Config
	pacer     *pacer
	diagnoser *diagnoser

	attempted chan *probe.Result
	inFlight  bool
	release   func() // gives the attempt's slot back, or is nil

	attempts    int
	last        probe.Result
	reason      string
	reasonSince time.Time
}

// attempt makes one. It reports whether the loop goes on.
func (l *loop) attempt(ctx context.Context, yield func(Result) bool) bool {
	if l.release = l.config.Limiter.acquire(ctx, l.target, l.last.TimedOut); l.release == nil {
		return false
	}
	l.attempts++
	began := time.Now()
	result, goOn := l.probe(ctx, yield)
	switch {
	case !goOn:
		return false
	case !result.Ready() && ctx.Err() != nil:
		l.keepCutShort(*result, time.Since(began))
		cutShort := l.result()
		cutShort.CutShort = true
		yield(*cutShort)
		return false
	}
	l.last = *result
	l.pacer.observe(result, time.Since(began))
	l.diagnoser.observe(result, began)
	if l.config.Once && !l.retriesLogin() {
		l.diagnoser.finish(ctx, began)
	}
	return true
}

// retriesLogin is the exception to a single attempt: an sshd turns logins away when many come at once, and these may be this call's own.
func (l *loop) retriesLogin() bool {
	const mostLogins = 10
	return l.config.Once && l.last.Fault != nil && l.last.Fault.Kind == fault.SSHDropped && l.config.Limiter.shared() && l.attempts < mostLogins
}

// probe runs the prober. It needs a goroutine if a diagnosis may have to start or be reported meanwhile.
// Among many endpoints it takes one too, or each would keep a probe's large stack while it sleeps.
func (l *loop) probe(ctx context.Context, yield func(Result) bool) (result *probe.Result, goOn bool) {
	var startDiagnosis <-chan time.Time
	if l.config.Once && l.diagnoser.enabled() {
		ticker := time.NewTicker(diagnoseAfter)
		defer ticker.Stop()
		startDiagnosis = ticker.C
	} else if !l.diagnoser.running() && !l.config.Limiter.shared() {
		return l.probeNow(ctx), true
	}
	l.inFlight = true
	go func() { l.attempted <- l.probeNow(ctx) }()
	for {
		select {
		case result = <-l.attempted:
			l.inFlight = false
			return result, true
		case <-startDiagnosis:
			l.diagnoser.startOnce(ctx)
		case evidence := <-l.diagnoser.gathered:
			if l.diagnoser.receive(evidence); !l.config.Once && !l.report(yield) {
				return result, false
			}
		}
	}
}

// probeNow returns a pointer, since copies of a result in every frame would double the stack that a sleeping endpoint keeps.
func (l *loop) probeNow(ctx context.Context) *probe.Result {
	result := l.target.Prober.Probe(ctx)
	return &result
}

// keepCutShort uses an unfinished attempt only if the runtime answered in it, or no other has finished.
func (l *loop) keepCutShort(result probe.Result, took time.Duration) {
	switch {
	case result.API != "":
	case l.attempts > 1:
		return
	case result.Fault.Kind != fault.Silent && took < diagnoseAfter:
		result = result.Failed(fault.Unfinished, "the wait ended during the first attempt: %s", result.Fault.Message)
	}
	l.last = result
	l.diagnoser.observe(&l.last, time.Now())
}

// result joins the last attempt and the diagnosis.
func (l *loop) result() *Result {
	r := &Result{Result: l.last, Attempts: l.attempts}
	if r.Service = l.diagnoser.diagnosis; r.Service.Dead && l.config.FailOnDeadService {
		dead := *r.Fault
		dead.Kind = fault.ServiceFailed
		r.Fault, r.Repeated = &dead, !l.diagnoser.isFresh()
	}
	return r
}

// report yields the present result, and reports whether the loop goes on.
func (l *loop) report(yield func(Result) bool) bool {
	r, reason := l.result(), ""
	if r.Fault != nil {
		reason = string(r.Fault.Kind.Reason)
	}
	if reason != l.reason {
		l.reason, l.reasonSince = reason, time.Now()
	}
	// Evidence from before the grace period's end may predate a repair.
	r.Final = l.config.Once || l.graceLeft(r) <= 0 && !r.Repeated
	return yield(*r) && !r.Final
}

// graceLeft is how much longer the present reason may hold.
func (l *loop) graceLeft(r *Result) time.Duration {
	if !l.config.GiveUp || r.Fault == nil || !r.Fault.Kind.Permanent() {
		return forever
	}
	return l.config.Grace - time.Since(l.reasonSince)
}

// sleep lasts until the next attempt is due. It reports whether the loop goes on.
func (l *loop) sleep(ctx context.Context, yield func(Result) bool) bool {
	if l.config.Limiter.scarce && !l.config.KeepOpen {
		l.diagnoser.stop()
		l.target.Prober.Close()
	}
	l.releaseSlot()
	l.target.Arm()
	limit := l.graceLeft(l.result())
	if limit <= 0 { // giving up awaits new evidence, which another attempt now would not bring
		limit = forever
	}
	pause, wakeable := l.pacer.next(limit)
	changed := l.target.Changed
	if !wakeable {
		changed = nil
	}
	wakeAt := time.Now().Add(pause)
	// A diagnosis begins with a sleep, so that as a rule it is over before a caller's function is called again.
	l.diagnoser.startIfDue(ctx)
	for {
		next := time.Until(wakeAt)
		if pause > diagnoseAfter {
			next = min(next, l.diagnoser.dueIn())
		}
		select {
		case <-time.After(next):
			if !time.Now().Before(wakeAt) {
				return true
			}
			l.diagnoser.startIfDue(ctx)
		case <-changed:
			l.pacer.woken()
			return true
		case evidence := <-l.diagnoser.gathered:
			if l.diagnoser.receive(evidence); !l.report(yield) {
				return false
			}
		case <-ctx.Done():
			return false
		}
	}
}

func (l *loop) releaseSlot() {
	if l.release != nil {
		l.release()
		l.release = nil
	}
}

func (l *loop) close(cancel context.CancelFunc) {
	if cancel(); l.inFlight {
		<-l.attempted
	}
	l.diagnoser.stop()
	l.target.Close()
	l.releaseSlot()
}
