package readiness

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/evidence"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
)

const (
	// inspectionTimeout bounds the checks of a caller with no deadline. What is unread by then is unknown.
	inspectionTimeout = time.Minute
	// responseTimeout is how long a responsive runtime takes to describe itself, at most.
	responseTimeout = 10 * time.Second
	// slowResponse is when the checks that need only files stop waiting for that.
	slowResponse = time.Second
)

var errUnfinished = errors.New("the wait ended before it answered")

// inspect runs the preflight checks on a runtime that has just been found ready.
func (w *waiter) inspect(ctx context.Context, ready *wait.Result) {
	w.checks = w.runChecks(ctx, &ready.Result)
	var messages, hints []string
	for i := range w.checks.Findings {
		f := &w.checks.Findings[i]
		f.Message = text.Sanitize(f.Message)
		f.Hint = text.Sanitize(f.Hint)
		if f.Result == preflight.Fail {
			messages = append(messages, string(f.Check)+": "+f.Message)
			hints = append(hints, f.Hint)
		}
	}
	failed := *ready
	switch {
	case errors.Is(context.Cause(ctx), errGaveUpOnAnother): // this one stays ready
	case ctx.Err() != nil:
		failed.Fault = fault.Newf(fault.Unfinished, "%s was ready, but the wait ended during the preflight checks", ready.Title())
		w.fail(&failed, ctx.Err(), context.Cause(ctx))
	case messages != nil:
		readyStatus := w.status
		failed.Fault = fault.Newf(fault.PreflightFailed, "%s", strings.Join(messages, "; ")).WithHint(strings.Join(hints, "; "))
		w.update(&failed)
		w.fail(&failed)
		w.status = readyStatus
	}
}

func (w *waiter) runChecks(ctx context.Context, ready *probe.Result) preflight.Report {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	identity := w.identify(ready)
	described := make(chan preflight.Runtime, 1)
	go func() { described <- describe(ctx, ready.Session, identity) }()
	select {
	case runtime := <-described:
		return w.check(ctx, ready, runtime)
	case <-time.After(slowResponse):
	}
	// These findings stand if ctx ends before the runtime has answered.
	undescribed := identity
	undescribed.Err = errUnfinished
	soFar := w.check(ctx, ready, undescribed)
	runtime := <-described
	if ctx.Err() != nil {
		return soFar
	}
	return w.check(ctx, ready, runtime)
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

func (w *waiter) check(ctx context.Context, ready *probe.Result, runtime preflight.Runtime) (report preflight.Report) {
	config := *w.call.options.preflight
	kubeadm := w.target.Kubeadm()
	host := w.target.Host()
	if host == nil {
		return preflight.Run(config, runtime, evidence.BeforeKubeadm{Config: kubeadm})
	}
	host.ReadFiles(ctx, ready.Socket.Address(), func(files fs.FS, pid int) {
		runtime.PID = pid
		report = preflight.Run(config, runtime, evidence.BeforeKubeadm{FS: files, Config: kubeadm})
	})
	return report
}
