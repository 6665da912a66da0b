package readiness

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/preflight"
)

// inspectionTimeout bounds the checks of a caller with no deadline. What is unread by then is unknown.
const inspectionTimeout = time.Minute

// Preflight waits as [WaitForRuntime] does, then looks for what would keep the runtime from running
// Kubernetes. It only reads. If a check fails, it returns the report and an error with [ReasonPreflightFailed].
//
// The node's files are read for a local socket, container://, ssh:// and [WithExec]. Otherwise they
// are out of reach, and the checks that need them are unknown.
func Preflight(ctx context.Context, endpoint string, cfg preflight.Config, opts ...Option) (preflight.Report, error) {
	validate := func(*options) error { return cfg.Validate() }
	waiters, err := prepare([]string{endpoint}, append(slices.Clone(opts), validate), false)
	if err != nil {
		return preflight.Report{}, err
	}
	w := waiters[0]
	w.asksMore = true
	defer w.close()
	if err := w.run(ctx); err != nil {
		return preflight.Report{}, err
	}
	// A local file can block, as a FIFO or a dead mount does.
	seen, reports := w.last, make(chan preflight.Report, 1)
	go func() { reports <- w.inspect(ctx, cfg, seen) }()
	var report preflight.Report
	select {
	case report = <-reports:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		w.adopt(seen.failed(fault.NotAsked, "%s was ready, but the wait ended during the preflight checks", seen.title()))
		return preflight.Report{}, w.failure(ctx.Err(), context.Cause(ctx))
	}

	var messages, hints []string
	for i := range report.Findings {
		f := &report.Findings[i]
		if f.Message, f.Hint = text.Quote(f.Message), text.Quote(f.Hint); f.Result == preflight.Fail {
			messages, hints = append(messages, string(f.Check)+": "+f.Message), append(hints, f.Hint)
		}
	}
	if messages == nil {
		return report, nil
	}
	failed := seen.failed(fault.PreflightFailed, "%s", strings.Join(messages, "; "))
	failed.hint = strings.Join(hints, "; ")
	w.record(failed)
	return report, w.failure()
}

func (w *waiter) inspect(ctx context.Context, cfg preflight.Config, seen observation) preflight.Report {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	facts := preflight.Runtime{Name: seen.runtime, Version: seen.version}
	if seen.api == CRI {
		facts.CRIVersion = seen.apiVersion
	}
	facts.Err = seen.session.describe(ctx, &facts)
	files, pid := w.target.nodeFiles(ctx, seen.address)
	facts.PID = pid
	return preflight.Run(cfg, facts, files)
}

func addStatus(facts *preflight.Runtime, status cri.Status) {
	facts.Info = status.Info
	facts.NetworkMessage = unmet(status, networkReady)
	facts.NetworkReady = facts.NetworkMessage == ""
}
