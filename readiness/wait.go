package readiness

import (
	"context"
	"iter"

	"github.com/runtimewait/runtimewait/internal/privateopts"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// WaitForRuntime returns nil as soon as the runtime at endpoint is ready. It returns an [*Error] when
// ctx ends, or earlier for a permanent fault.
func WaitForRuntime(ctx context.Context, endpoint string, opts ...Option) error {
	return newCall(ctx, []string{endpoint}, wait.UntilReady, nil, opts).run(ctx)
}

// Check makes one attempt of at most 10 s, for reconcilers that must not block. A test pod comes on top of that,
// and so do a slow ssh link, whose login has 20 s of its own, and the wait for a turn when the process makes hundreds
// of attempts at once. The error is nil only if the runtime is ready; the Status is filled in either way.
// It rejects [WithStableFor].
func Check(ctx context.Context, endpoint string, opts ...Option) (Status, error) {
	c := newCall(ctx, []string{endpoint}, wait.Once, nil, opts)
	err := c.run(ctx)
	return c.waiters[0].status, err
}

// WaitForAll waits for all the endpoints together, and returns a Status for each, in order, on failure too.
//
// It validates every endpoint before it dials any. Once ready, an endpoint stays counted. Giving up on
// one ends the rest and is the error returned; when ctx ends, the error names all that are not ready.
func WaitForAll(ctx context.Context, endpoints []string, opts ...Option) ([]Status, error) {
	// These are the command's options. For every other caller they are zero.
	private := privateopts.From[Status](ctx)
	commandOptions := func(o *options) error {
		o.target.Kubeadm = private.Kubeadm
		o.target.DockerCLI = private.DockerCLI
		return nil
	}
	c := newCall(ctx, endpoints, private.Mode, private.Preflight, append([]Option{commandOptions}, opts...))
	c.changed = private.Changed
	if private.Resolved != nil && c.invalid == nil {
		private.Resolved(c.statuses())
	}
	err := c.run(ctx)
	for _, w := range c.waiters {
		if private.Ended != nil {
			private.Ended(w.index, w.checks, w.err())
		}
	}
	return c.statuses(), err
}

// Watch yields the runtime's first state and then every change, until ctx ends or the loop breaks.
// A restart is a change even if the probes before and after it both succeed: see [Status.Restarts].
// So is a change of condition or HTTP status, but not one of a counter or a time in a message.
//
// It never gives up, except that an invalid endpoint or option yields one Status and ends.
// No new probe begins while the loop's body runs.
func Watch(ctx context.Context, endpoint string, opts ...Option) iter.Seq[Status] {
	return func(yield func(Status) bool) {
		c := newCall(ctx, []string{endpoint}, wait.Watch, nil, opts)
		c.changed = func(_ int, status Status, _ []string) bool { return yield(status) }
		if err := c.run(ctx); err != nil {
			yield(c.waiters[0].status)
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
	c := newCall(ctx, []string{endpoint}, wait.UntilReady, &cfg, opts)
	err := c.run(ctx)
	return c.waiters[0].checks, err
}
