package readiness

import (
	"context"
	"errors"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/preflight"
)

// responseTimeout is how long a responsive runtime takes to describe itself, at most.
const responseTimeout = 10 * time.Second

var errUnfinished = errors.New("the wait ended before it answered")

// description is what came of asking a ready runtime about its configuration.
type description struct {
	runtime preflight.Runtime
	// wasCutShort is set if the runtime was slow, and the wait ended before it had answered.
	wasCutShort bool
	// diagnosis is set if the runtime did not answer, or has lost its containerd, and its node shows why.
	diagnosis *probe.Diagnosis
}

// describeAndDiagnose treats the request as a single attempt, whose diagnosis begins while it is still unanswered.
func (w *waiter) describeAndDiagnose(ctx context.Context, ready *probe.Result, identity preflight.Runtime) description {
	config, possible := w.diagnosisConfig()
	if !possible {
		return description{runtime: describe(ctx, ready.Session, identity)}
	}
	config.Once = true
	config.OnceLimit = 0
	config.FailOnDeadService = false
	diagnoser := diagnose.NewDiagnoser(ctx, config)
	defer diagnoser.Close()

	began := time.Now()
	runtime := describe(ctx, ready.Session, identity)
	isSilent := errors.Is(runtime.Err, context.DeadlineExceeded) || errors.Is(runtime.Err, errUnfinished)
	if !isSilent && !runtime.LostContainerd {
		return description{runtime: runtime}
	}
	failure := ready.Failed(fault.ServerError, "it is not responsive")
	diagnoser.Observe(&failure, began)
	diagnoser.Explain(&failure)
	return description{runtime: runtime, diagnosis: failure.Diagnosis}
}

// identify returns the facts that need no further request.
func (w *waiter) identify(ready *probe.Result) preflight.Runtime {
	runtime := preflight.Runtime{Name: ready.Runtime, Version: ready.Version}
	switch API(ready.API) {
	case CRI:
		runtime.CRIVersion = ready.APIVersion
	case Docker:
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
