package call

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
	// slowResponse is when the checks that need only files stop waiting for the runtime's description.
	slowResponse = time.Second
)

// inspect runs the preflight checks on a runtime that has just been found ready.
func (w *waiter) inspect(ctx context.Context, ready *wait.Result) {
	var described description
	w.checks, described = w.runChecks(ctx, &ready.Result)
	defer described.close()
	// The outcome is settled here. If ctx ends during the diagnosis, only that is lost.
	ended := ctx.Err()
	cause := context.Cause(ctx)
	diagnosis := described.diagnosis(ready.Result)

	var messages, hints []string
	var unanswered string
	for i := range w.checks.Findings {
		f := &w.checks.Findings[i]
		if f.Check == preflight.Responsive && errors.Is(described.runtime.Err, errUnfinished) {
			unanswered = f.Message
		}
		if f.Check == preflight.Responsive && f.Result == preflight.Fail {
			w.explain(f, ready.Result, diagnosis)
		}
		f.Message = text.Sanitize(f.Message)
		f.Hint = text.Sanitize(f.Hint)
		if f.Result == preflight.Fail {
			messages = append(messages, string(f.Check)+": "+f.Message)
			hints = append(hints, f.Hint)
		}
	}
	failed := *ready
	switch {
	case errors.Is(cause, errGaveUpOnAnother): // this one stays ready
	case ended != nil:
		failed.Fault = fault.Newf(fault.Unfinished, "%s was ready, but the wait ended during the preflight checks%s", ready.Title(), text.Suffix(unanswered))
		failed.Diagnosis = diagnosis
		w.fail(&failed, ended, cause)
	case messages != nil:
		readyStatus := w.status
		failed.Fault = fault.Newf(fault.PreflightFailed, "%s", strings.Join(messages, "; ")).WithHint(strings.Join(hints, "; "))
		w.update(&failed)
		w.fail(&failed)
		w.status = readyStatus
	}
}

// explain adds a diagnosis, if there is one, to the finding about a runtime that is not responsive.
func (w *waiter) explain(f *preflight.Finding, result probe.Result, diagnosis *probe.Diagnosis) {
	if diagnosis == nil || diagnosis.Cause == "" {
		return
	}
	result.Fault = fault.Newf(fault.PreflightFailed, "%s", f.Message).WithHint(f.Hint)
	result.Diagnosis = diagnosis
	f.Message = diagnosis.Cause + "; " + f.Message
	f.Hint = w.target.Subject().Of(&result).Hint
}

func (w *waiter) runChecks(ctx context.Context, ready *probe.Result) (preflight.Report, description) {
	diagnoser := w.beginDiagnosis(ctx)
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	identity := w.identify(ready)
	done := make(chan description, 1)
	go func() { done <- newDescription(ctx, ready.Session, identity, diagnoser) }()
	select {
	case described := <-done:
		return w.check(ctx, ready, described.runtime), described
	case <-time.After(slowResponse):
	}
	// These findings stand if ctx ends before the runtime has answered.
	undescribed := identity
	undescribed.Err = errUnfinished
	soFar := w.check(ctx, ready, undescribed)
	described := <-done
	if ctx.Err() != nil {
		return soFar, described
	}
	return w.check(ctx, ready, described.runtime), described
}

func (w *waiter) check(ctx context.Context, ready *probe.Result, runtime preflight.Runtime) (report preflight.Report) {
	config := *w.call.config.Preflight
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
