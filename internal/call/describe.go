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

// responseTimeout is how long a responsive runtime takes to describe itself, at most.
const responseTimeout = 10 * time.Second

var errUnfinished = errors.New("the wait ended before it answered")

// description is what came of asking a ready runtime about its configuration. It has to be closed.
type description struct {
	runtime preflight.Runtime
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

// newDescription sends the request. It closes diagnoser at once if the answer is good.
func newDescription(ctx context.Context, session probe.Session, identity preflight.Runtime, diagnoser *diagnose.Diagnoser) description {
	d := description{began: time.Now(), diagnoser: diagnoser}
	d.runtime = describe(ctx, session, identity)
	isSilent := errors.Is(d.runtime.Err, context.DeadlineExceeded) || errors.Is(d.runtime.Err, errUnfinished)
	if !isSilent && !d.runtime.LostContainerd {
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
func (w *waiter) identify(ready *probe.Result) preflight.Runtime {
	runtime := preflight.Runtime{Name: ready.Runtime, Version: ready.Version}
	switch ready.API {
	case runtimes.CRI:
		runtime.CRIVersion = ready.APIVersion
	case runtimes.Docker:
		runtime.APIVersion = ready.APIVersion
		runtime.ClientAPIVersion = w.target.ClientAPIVersion()
	}
	return runtime
}

// describe adds to runtime what it says about its configuration.
func describe(ctx context.Context, session probe.Session, runtime preflight.Runtime) preflight.Runtime {
	limited, cancel := probe.WithLimit(ctx, responseTimeout)
	defer cancel()
	facts := probe.Facts{WantMinAPIVersion: runtime.ClientAPIVersion != ""}
	err := session.Describe(limited, &facts)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = errUnfinished
	case errors.Is(context.Cause(limited), fault.ErrTimedOut):
		err = context.DeadlineExceeded
	}
	runtime.Err = err
	runtime.CgroupDriver = facts.CgroupDriver
	runtime.Info = facts.Info
	runtime.NetworkReady = facts.NetworkReady
	runtime.NetworkMessage = facts.NetworkMessage
	runtime.MinAPIVersion = facts.MinAPIVersion
	runtime.LostContainerd = facts.LostContainerd && runtime.Name == "docker" // Podman has none to lose
	return runtime
}
