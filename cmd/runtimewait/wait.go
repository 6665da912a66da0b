package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/runtimewait/runtimewait/internal/privateopts"
	"github.com/runtimewait/runtimewait/internal/wait"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

// outcome is how the wait ended for one endpoint.
type outcome struct {
	status readiness.Status
	report preflight.Report
	// failure is nil if all is well. After a failed check, status is still that of the ready runtime.
	failure *readiness.Error
}

// waitForAll shows the wait's progress, and returns an outcome for each endpoint. The error is nil if all is well.
func waitForAll(ctx context.Context, s *settings, stdout, stderr *impatientWriter, screen terminal) ([]outcome, *readiness.Error) {
	collectLessOften(len(s.endpoints))
	outcomes := make([]outcome, len(s.endpoints))
	var shown progress // nil if the wait could not begin
	private := privateopts.Options[readiness.Status]{
		Mode:      s.mode(),
		Kubeadm:   s.needs.kubeadm,
		DockerCLI: s.needs.docker,
		Resolved:  func(statuses []readiness.Status) { shown = newProgress(s, statuses, stdout, stderr, screen) },
		Ended: func(index int, report preflight.Report, failure error) {
			outcomes[index].report = report
			errors.As(failure, &outcomes[index].failure)
		},
	}
	// With nothing to show, the endpoints need not take turns to report.
	if !s.quiet || s.watch && s.json {
		private.Changed = func(index int, status readiness.Status, missing []string) bool {
			return shown.update(index, status, missing)
		}
	}
	if s.preflight {
		private.Preflight = &s.checks
	}
	statuses, err := readiness.WaitForAll(privateopts.With(ctx, private), s.endpoints, s.options()...)
	if shown != nil {
		shown.finish()
	}
	for i, status := range statuses {
		outcomes[i].status = status
	}
	var failure *readiness.Error
	errors.As(err, &failure)
	return outcomes, failure
}

func (s *settings) mode() wait.Mode {
	switch {
	case s.once:
		return wait.Once
	case s.watch:
		return wait.Watch
	}
	return wait.UntilReady
}

// chosenAPI is "" if the flags leave the API open.
func (s *settings) chosenAPI() string {
	if s.api == "" && s.kubeadmConfig != "" {
		return string(readiness.CRI)
	}
	return strings.ToLower(strings.TrimSpace(s.api))
}

func (s *settings) options() []readiness.Option {
	opts := []readiness.Option{readiness.WithStableFor(s.stableFor), readiness.WithFailFast(s.failFast.grace)}
	if s.failFast.off {
		opts = append(opts, readiness.WithoutFailFast())
	}
	if api := s.chosenAPI(); api != "" {
		opts = append(opts, readiness.WithAPI(readiness.API(api)))
	}
	if s.networkReady {
		opts = append(opts, readiness.WithNetworkReady())
	}
	if s.testPod {
		opts = append(opts, readiness.WithTestPod())
	}
	if s.failOnDeadService {
		opts = append(opts, readiness.WithFailOnDeadService())
	}
	if s.logFile != "" {
		opts = append(opts, readiness.WithLogFile(s.logFile))
	}
	if s.tlsCA+s.tlsCert+s.tlsKey != "" {
		opts = append(opts, readiness.WithTLSFiles(s.tlsCA, s.tlsCert, s.tlsKey))
	}
	return opts
}

// collectLessOften trades memory for processor time. Each connection leaves about 60 KB of garbage,
// and each collection has to go through every endpoint.
func collectLessOften(endpoints int) {
	if endpoints > 2000 && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
}
