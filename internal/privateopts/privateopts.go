// Package privateopts has the options that the command needs and package readiness does not export.
// They travel in the context, as those of net/http/httptrace do.
package privateopts

import (
	"context"
	"log/slog"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

// Options change a call of readiness.WaitForAll. Status is readiness.Status, which this package cannot import.
type Options[Status slog.LogValuer] struct {
	// Mode and Preflight do for many endpoints what Check, Watch and Preflight do for one.
	Mode      wait.Mode
	Preflight *preflight.Config
	// Kubeadm and DockerCLI are what the command after -- will use. Either may be nil.
	Kubeadm   *kubeadm.Config
	DockerCLI *discover.DockerCLI

	// The functions may be nil. They are called in the caller's goroutine, and index is an endpoint's.

	// Resolved is called before anything is dialed, unless an endpoint or an option is invalid.
	Resolved func(statuses []Status)
	// Changed returns false to end the call. missing lists the well-known sockets that do not exist.
	Changed func(index int, status Status, missing []string) bool
	// Ended is called for each endpoint, in order, before the call returns. failure is nil or a *readiness.Error.
	Ended func(index int, report preflight.Report, failure error)
}

type key struct{}

// With returns a context that carries the options.
func With[Status slog.LogValuer](ctx context.Context, options Options[Status]) context.Context {
	return context.WithValue(ctx, key{}, options)
}

// From returns the zero value for every caller but the command.
func From[Status slog.LogValuer](ctx context.Context) Options[Status] {
	options, _ := ctx.Value(key{}).(Options[Status])
	return options
}
