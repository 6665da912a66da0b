package readiness

import (
	"context"
	"iter"
	"log/slog"

	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// WaitForRuntime returns nil as soon as the runtime at endpoint is ready. It returns an [*Error] when
// ctx ends, or earlier for a permanent fault.
func WaitForRuntime(ctx context.Context, endpoint string, opts ...Option) error {
	_, err := run(ctx, []string{endpoint}, wait.Config{}, opts, nil)
	return err
}

// Check makes one attempt of at most 10 s, for reconcilers that must not block. A test pod comes on top of that,
// and so does a slow ssh link, whose login has 20 s of its own. The error is nil only if the runtime is ready;
// the Status is filled in either way. It rejects [WithStableFor].
func Check(ctx context.Context, endpoint string, opts ...Option) (Status, error) {
	outcomes, err := run(ctx, []string{endpoint}, wait.Config{Mode: wait.Once}, opts, nil)
	return newStatus(outcomes[0].Status), err
}

// WaitForAll waits for all the endpoints together, and returns a Status for each, in order, on failure too.
//
// It validates every endpoint before it dials any. Once ready, an endpoint stays counted. Giving up on
// one ends the rest and is the error returned; when ctx ends, the error names all that are not ready.
func WaitForAll(ctx context.Context, endpoints []string, opts ...Option) ([]Status, error) {
	outcomes, err := run(ctx, endpoints, wait.Config{}, opts, nil)
	statuses := make([]Status, len(outcomes))
	for i, outcome := range outcomes {
		statuses[i] = newStatus(outcome.Status)
	}
	return statuses, err
}

// Watch yields the runtime's first state and then every change, until ctx ends or the loop breaks.
// A restart is a change even if the probes before and after it both succeed: see [Status.Restarts].
// So is a change of condition or HTTP status, but not one of a counter or a time in a message.
//
// It never gives up, except that an invalid endpoint or option yields one Status and ends.
// Nothing is probed while the loop's body runs.
func Watch(ctx context.Context, endpoint string, opts ...Option) iter.Seq[Status] {
	return func(yield func(Status) bool) {
		if outcomes, err := run(ctx, []string{endpoint}, wait.Config{Mode: wait.Watch}, opts, yield); err != nil {
			yield(newStatus(outcomes[0].Status))
		}
	}
}

// Preflight waits as [WaitForRuntime] does, then looks for known reasons why a runtime that answers
// cannot run Kubernetes. The checks only read, so they prove nothing: [WithTestPod] starts a pod.
//
// If a check fails, it returns the report and an error with [ReasonPreflightFailed]. If ctx ends during
// the checks, it returns the findings so far and an error that wraps the context's.
//
// The node's files are read for a local socket, container://, ssh:// and [WithExec]. Otherwise they
// are out of reach, and the checks that need them are unknown.
func Preflight(ctx context.Context, endpoint string, cfg preflight.Config, opts ...Option) (preflight.Report, error) {
	outcomes, err := run(ctx, []string{endpoint}, wait.Config{Preflight: &cfg}, opts, nil)
	return outcomes[0].Report, err
}

// run is behind every entry point. yield, if not nil, receives each change and can end the call.
func run(ctx context.Context, endpoints []string, config wait.Config, opts []Option, yield func(Status) bool) ([]wait.Outcome, error) {
	o, badOption := newOptions(config, opts)
	call := wait.New(endpoints, o.config, badOption)
	failure := call.Run(ctx, func(_ int, changed wait.Status) bool {
		if o.logger != nil {
			o.logger.LogAttrs(ctx, slog.LevelInfo, "container runtime state changed", slog.Attr{Key: "runtime", Value: newStatus(changed).LogValue()})
		}
		if o.progress != nil && ctx.Err() == nil { // logging takes time too
			o.progress(newStatus(changed))
		}
		return yield == nil || yield(newStatus(changed))
	})
	if failure != nil {
		return call.Outcomes(), newError(failure)
	}
	return call.Outcomes(), nil
}
