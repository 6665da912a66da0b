package call

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/checks"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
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
	probeCRI := w.criProber(ctx)
	done := make(chan description, 1)
	go func() { done <- newDescription(ctx, ready.Session, identity, diagnoser) }()
	select {
	case described := <-done:
		return w.check(ctx, ready, described.runtime, probeCRI), described
	case <-time.After(slowResponse):
	}
	// These findings stand if ctx ends before the runtime has answered.
	undescribed := identity
	undescribed.Err = errUnfinished
	soFar := w.check(ctx, ready, undescribed, probeCRI)
	described := <-done
	if ctx.Err() != nil {
		return soFar, described
	}
	return w.check(ctx, ready, described.runtime, probeCRI), described
}

func (w *waiter) check(ctx context.Context, ready *probe.Result, facts probe.Facts, probeCRI func(string) verdict.Verdict) preflight.Report {
	given := w.call.config.Preflight
	config := checks.Config{CgroupDriver: given.CgroupDriver, KubeletVersion: given.KubeletVersion, SharedMounts: given.SharedMounts, SlaveMounts: given.SlaveMounts}
	for _, check := range given.Skip {
		config.Skip = append(config.Skip, string(check))
	}
	evidence := checks.Evidence{Runtime: facts, Kubeadm: w.target.Kubeadm(), ProbeCRI: probeCRI}
	var findings []checks.Finding
	run := func(files node.Files, pid int) {
		evidence.Runtime.PID = pid
		if files != nil {
			evidence.Files = files
			evidence.Programs = files
		}
		findings = checks.Run(config, evidence, w.target.Subject())
	}
	if host := w.target.Host(); host != nil {
		host.ReadFiles(ctx, ready.Socket.Address(), run)
	} else {
		run(nil, 0)
	}
	var report preflight.Report
	for _, f := range findings {
		report.Findings = append(report.Findings, preflight.Finding{Check: preflight.Check(f.Check), Result: preflight.Result(f.Result), Message: f.Message, Hint: f.Hint})
	}
	return report
}

// criProber returns a [checks.Evidence.ProbeCRI] that probes each socket once, however often the checks run.
func (w *waiter) criProber(ctx context.Context) func(socket string) verdict.Verdict {
	probed := map[string]verdict.Verdict{}
	return func(socket string) verdict.Verdict {
		if _, known := probed[socket]; !known {
			probed[socket] = w.probeCRI(ctx, socket)
		}
		return probed[socket]
	}
}

// probeCRI makes one attempt on the machine of w's runtime.
func (w *waiter) probeCRI(ctx context.Context, socket string) verdict.Verdict {
	spelled := cmp.Or(socket, string(endpoint.Auto))
	machine, _ := endpoint.Parse(w.target.Subject().Name) // it has been resolved
	if machine.Scheme == endpoint.Container || machine.Scheme == endpoint.SSH {
		machine.Path = socket
		spelled = machine.String()
	}
	given := &w.call.config.Target
	t, err := target.Resolve(ctx, spelled, &target.Options{
		API: runtimes.CRI, Timeouts: probe.Timeouts{First: probe.ResponseTimeout, Max: probe.ResponseTimeout},
		Exec: given.Exec, ExecNode: given.ExecNode, DockerClient: given.DockerClient, Relay: given.Relay,
		Next: given.Next, NextRunsOnNodes: given.NextRunsOnNodes, Root: given.Root, Env: given.Env, ThisMachine: given.ThisMachine, ForCommand: given.ForCommand,
	})
	if err != nil {
		return verdict.Verdict{Endpoint: spelled, Message: err.Error()}
	}
	defer t.Close()
	result := t.Probe(ctx)
	t.Subject().Note = "" // the failure of the checks will name the node
	return t.Subject().Of(&result)
}
