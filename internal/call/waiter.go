package call

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// waiter follows one endpoint of a call.
type waiter struct {
	call   *call
	index  int
	target *target.Target
	// report passes a change on to the call.
	report func(*waiter)
	// begun is called as each attempt begins.
	begun func()

	status Status
	// reported is the state that the listeners last heard of.
	reported string

	// failure is nil if all is well. After a failed check, status is still that of the ready runtime.
	failure *Failure
	checks  preflight.Report
}

// resolve sets the target, and the failure if the endpoint or an option is invalid.
func (w *waiter) resolve(ctx context.Context, spelled string, badOption error) {
	if badOption != nil {
		w.target = target.Unresolved(spelled, &w.call.config.Target)
		w.refuse(fault.From(badOption, fault.BadOption))
		return
	}
	var err error
	w.target, err = target.Resolve(ctx, spelled, &w.call.config.Target)
	if err != nil {
		w.refuse(err)
		return
	}
	subject := w.target.Subject()
	w.status = newStatus(subject, subject.Of(&notYetProbed.Result), &notYetProbed)
}

var notYetProbed = wait.Result{Result: verdict.NotYetProbed}

func (w *waiter) refuse(invalid error) { w.fail(&wait.Result{Result: probe.Failure(invalid)}) }

// run probes until the loop ends, and reports whether it failed before ctx ended.
func (w *waiter) run(ctx context.Context) (failedEarly bool) {
	defer w.release()
	var diagnoser wait.Diagnoser
	if config, possible := w.diagnosisConfig(); possible {
		d := diagnose.NewDiagnoser(ctx, config)
		defer d.Close()
		diagnoser = d
	}

	config := &w.call.config
	last := &notYetProbed
	for result := range wait.Attempts(ctx, announcing{w.target, w.begun}, diagnoser, config.Loop) {
		last = result
		if !result.CutShort {
			w.update(result)
		}
		if result.Ready() && config.Preflight != nil {
			w.inspect(ctx, result)
		}
	}
	switch {
	case last.Ready(), config.Loop.Mode == wait.Watch:
	case last.Final:
		w.fail(last)
		return true
	default:
		w.fail(last, ctx.Err(), context.Cause(ctx))
	}
	return false
}

// release also lets go of the target, so that a call's finished endpoints take no memory while it waits for the rest.
func (w *waiter) release() {
	w.target.Close()
	w.target = nil
	w.reported = ""
}

// update takes a result's status, and reports it if the state has changed.
func (w *waiter) update(result *wait.Result) {
	if !result.Ready() && w.call.config.Changed == nil {
		return // nobody would see the status before the next result replaces it
	}
	subject := w.target.Subject()
	w.status = newStatus(subject, subject.Of(&result.Result), result)
	w.status.Elapsed = time.Since(w.call.started)
	if w.call.config.Changed == nil {
		return
	}
	if state := stateOf(&w.status, result.Fault); state != w.reported {
		w.reported = state
		w.report(w)
	}
}

// fail ends the endpoint with a result that is not ready. contextErrors are given if the context ended the wait.
func (w *waiter) fail(last *wait.Result, contextErrors ...error) {
	subject := w.target.Subject()
	w.status = newStatus(subject, subject.OfFailure(&last.Result, w.call.liveSockets), last)
	w.status.Elapsed = time.Since(w.call.started)
	w.failure = &Failure{Status: w.status, Causes: verdict.Causes(last.Fault, contextErrors...)}
}
