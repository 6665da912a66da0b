package readiness

import (
	"context"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// maxLocalDiagnoses is how many of this machine's sockets one call diagnoses. Each takes a shell, again and again.
const maxLocalDiagnoses = 16

// waiter follows one endpoint of a call.
type waiter struct {
	call   *call
	index  int
	target target.Target
	// report passes a change on to the call.
	report func(*waiter)

	status Status
	// missing lists the well-known sockets that did not exist when status was seen.
	missing []string
	// reported is the state that the listeners last heard of.
	reported string

	// failure is nil if all is well. After a failed check, status is still that of the ready runtime.
	failure *Error
	checks  preflight.Report
}

// resolve sets the target, and the failure if the endpoint or an option is invalid.
func (w *waiter) resolve(spelled string, badOption error) {
	if badOption != nil {
		w.target = target.Unresolved(spelled)
		w.refuse(fault.From(badOption, fault.BadOption))
		return
	}
	var err error
	w.target, err = target.New(spelled, &w.call.options.target)
	if err != nil {
		w.refuse(err)
		return
	}
	subject := w.target.Subject()
	if contradiction := w.call.options.contradiction; contradiction != "" {
		subject.Caveat += "; " + contradiction
	}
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

	options := &w.call.options
	last := &notYetProbed
	for result := range wait.Attempts(ctx, w.target, diagnoser, options.loop) {
		last = result
		if !result.CutShort {
			w.update(result)
		}
		if result.Ready() && options.preflight != nil {
			w.inspect(ctx, result)
		}
	}
	switch {
	case last.Ready(), options.loop.Mode == wait.Watch:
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

// diagnosisConfig reports false where no daemon can be known to own the socket.
func (w *waiter) diagnosisConfig() (config diagnose.Config, possible bool) {
	options := &w.call.options
	host := w.target.Host()
	subject := w.target.Subject()
	isThisMachine := subject.Local
	if loopback := w.target.Loopback(); loopback != nil {
		host = loopback
		isThisMachine = true
	}
	if host == nil || subject.OS != "linux" {
		return config, false
	}
	if isThisMachine && options.target.Root != "" { // below a test's root, no daemon of this machine has a socket
		return config, false
	}
	config = diagnose.Config{
		Node: host.Node, NodeName: host.Name, Unique: host.Unique, Suspects: w.target.Suspects,
		Once: options.loop.Mode == wait.Once, FailOnDeadService: options.failOnDeadService,
		LogFile: options.logFile, TestPod: options.target.TestPod,
	}
	// A login alone may take longer than a single attempt is allowed, so there the diagnosis has its own time.
	if !host.NeedsLogin {
		config.OnceLimit = wait.OnceTimeout
	}
	if isThisMachine {
		config.Allowed = w.call.admitLocalDiagnosis()
	}
	return config, true
}

// admitLocalDiagnosis returns the function that says whether one socket of this machine may be diagnosed now.
func (c *call) admitLocalDiagnosis() func() bool {
	admitted := sync.OnceValue(func() bool { return c.localDiagnoses.Add(1) <= maxLocalDiagnoses })
	return func() bool {
		// In a large call, a socket may be ready and only waiting for its turn. A shell would slow that queue down.
		limiter := c.options.loop.Limiter
		queueing := len(c.waiters) > maxQueued && limiter.Backlogged(wait.DialCost)
		return !queueing && admitted()
	}
}

// update takes a result's status, and reports it if the state has changed.
func (w *waiter) update(result *wait.Result) {
	if !result.Ready() && !w.call.hasListener() {
		return // nobody would see the status before the next result replaces it
	}
	subject := w.target.Subject()
	w.status = newStatus(subject, subject.Of(&result.Result), result)
	w.status.Elapsed = time.Since(w.call.started)
	w.missing = result.Missing
	if !w.call.hasListener() {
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
	if !w.call.started.IsZero() {
		w.status.Elapsed = time.Since(w.call.started)
	}
	w.failure = &Error{Status: w.status.clone(), Permanent: w.status.Reason.Permanent(), causes: verdict.Causes(last.Fault, contextErrors...)}
}

// err is failure as an error, which is nil when failure is.
func (w *waiter) err() error {
	if w.failure == nil {
		return nil
	}
	return w.failure
}
