package call

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/preflight"
)

var errUnfinished = errors.New("the wait ended before it answered")

// description is what came of asking a ready runtime about its configuration. It has to be closed.
type description struct {
	runtime probe.Facts
	began   time.Time
	// diagnoser is nil unless the runtime did not answer, or has lost its containerd.
	diagnoser *diagnose.Diagnoser
}

// beginDiagnosis treats the request as a single attempt, whose diagnosis begins while it is still unanswered.
// It returns nil if there can be none, or none is wanted.
func (w *waiter) beginDiagnosis(ctx context.Context) *diagnose.Diagnoser {
	config, possible := w.diagnosisConfig()
	if !possible || slices.Contains(w.call.config.Preflight.Skip, preflight.Responsive) {
		return nil
	}
	config.Once = true
	config.OnceLimit = 0
	config.FailOnDeadService = false
	return diagnose.NewDiagnoser(ctx, config)
}

// newDescription sends the requests. It closes diagnoser at once if the answers are good.
func newDescription(ctx context.Context, session probe.Session, facts probe.Facts, diagnoser *diagnose.Diagnoser) description {
	d := description{began: time.Now(), diagnoser: diagnoser}
	facts.Err = session.Describe(ctx, &facts)
	failure := errors.Join(facts.Err, facts.RequestErr)
	if failure != nil && ctx.Err() != nil {
		facts.Err = errUnfinished
		facts.RequestErr = nil
	}
	d.runtime = facts
	isSilent := errors.Is(failure, context.DeadlineExceeded) || errors.Is(facts.Err, errUnfinished)
	if !isSilent && !facts.LostContainerd {
		d.close()
		d.diagnoser = nil
	}
	return d
}

// diagnosis waits for what the node shows of an unresponsive runtime. It may be nil.
func (d description) diagnosis(ready probe.Result) *probe.Diagnosis {
	if d.diagnoser == nil {
		return nil
	}
	failure := ready.Failed(fault.ServerError, "it is not responsive")
	d.diagnoser.Observe(&failure, d.began)
	d.diagnoser.Explain(&failure)
	return failure.Diagnosis
}

func (d description) close() {
	if d.diagnoser != nil {
		d.diagnoser.Close()
	}
}

// identify returns the facts that need no further request.
func (w *waiter) identify(ready *probe.Result) probe.Facts {
	facts := probe.Facts{Name: ready.Runtime, Version: ready.Version}
	switch ready.API {
	case runtimes.CRI:
		facts.CRIVersion = ready.APIVersion
	case runtimes.Docker:
		facts.APIVersion = ready.APIVersion
		facts.ClientAPIVersion = w.target.ClientAPIVersion()
	}
	return facts
}
