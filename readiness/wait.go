package readiness

import (
	"context"
	"errors"
	"iter"
	"log/slog"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// WaitForRuntime returns nil as soon as the runtime at endpoint is ready. It returns an [*Error] when
// ctx ends, or earlier if it gives up, as the package's documentation describes.
func WaitForRuntime(ctx context.Context, endpoint string, opts ...Option) error {
	_, failure := call.Run(ctx, []string{endpoint}, newConfig(ctx, opts))
	return newError(failure)
}

// Check makes one attempt of at most 10 s, for reconcilers that must not block. A test pod comes on top of that,
// and so does an ssh login, which has 20 s of its own. The error is nil only if the runtime is ready; the Status is
// filled in either way. It rejects [WithStableFor].
func Check(ctx context.Context, endpoint string, opts ...Option) (Status, error) {
	config := newConfig(ctx, opts)
	config.Loop.Mode = wait.Once
	outcomes, failure := call.Run(ctx, []string{endpoint}, config)
	return newStatus(outcomes[0].Status), newError(failure)
}

// WaitForAll waits for all the endpoints together, and returns a Status for each, in order, on failure too.
//
// It validates every endpoint before it dials any. Once ready, an endpoint stays counted. Giving up on
// one ends the rest and is the error returned; when ctx ends, the error names all that are not ready.
func WaitForAll(ctx context.Context, endpoints []string, opts ...Option) ([]Status, error) {
	outcomes, failure := call.Run(ctx, endpoints, newConfig(ctx, opts))
	statuses := make([]Status, len(outcomes))
	for i, outcome := range outcomes {
		statuses[i] = newStatus(outcome.Status)
	}
	return statuses, newError(failure)
}

// Watch yields the runtime's first state and then every change, until ctx ends or the loop breaks.
// A restart is a change even if the probes before and after it both succeed: see [Status.Restarts].
// So is a change of condition or HTTP status, but not one of a counter or a time in a message.
//
// It never gives up, except that an invalid endpoint or option yields one Status and ends.
// No new probe begins while the loop's body runs.
func Watch(ctx context.Context, endpoint string, opts ...Option) iter.Seq[Status] {
	return func(yield func(Status) bool) {
		config := newConfig(ctx, opts)
		config.Loop.Mode = wait.Watch
		report := config.Changed
		config.Changed = func(index int, status call.Status) bool {
			if report != nil {
				report(index, status)
			}
			return yield(newStatus(status))
		}
		_, invalid := call.Run(ctx, []string{endpoint}, config)
		if invalid != nil {
			yield(newStatus(invalid.Status))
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
	config := newConfig(ctx, opts)
	config.Preflight = &cfg
	outcomes, failure := call.Run(ctx, []string{endpoint}, config)
	return outcomes[0].Report, newError(failure)
}

// newConfig applies the options up to the first that is invalid.
func newConfig(ctx context.Context, opts []Option) call.Config {
	var o options
	for _, opt := range opts {
		if opt == nil {
			o.config.Invalid = errors.New("an option is nil")
		} else {
			o.config.Invalid = opt(&o)
		}
		if o.config.Invalid != nil {
			return o.config
		}
	}

	if o.logger != nil {
		o.config.Warn = func(warning string) { o.logger.WarnContext(ctx, warning) }
	}
	if o.logger != nil || o.progress != nil {
		o.config.Changed = func(_ int, status call.Status) bool {
			o.report(ctx, newStatus(status))
			return true
		}
	}
	return o.config
}

func (o *options) report(ctx context.Context, status Status) {
	if o.logger != nil {
		o.logger.LogAttrs(ctx, slog.LevelInfo, "container runtime state changed", slog.Attr{Key: "runtime", Value: status.LogValue()})
	}
	if o.progress != nil && ctx.Err() == nil { // logging takes time too
		o.progress(status)
	}
}
