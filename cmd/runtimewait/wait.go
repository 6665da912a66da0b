package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"strings"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// errNoWaitNeeded ends a wait during which the command has turned out to be a local Podman.
var errNoWaitNeeded = errors.New("the command needs no runtime")

// waitForAll shows the wait's progress, and returns an outcome for each endpoint. The failure is nil if all is well.
func waitForAll(ctx context.Context, s *settings, machine target.Options, stdout, stderr *impatientWriter, screen terminal) ([]call.Outcome, *call.Failure) {
	if s.needsNoWait(s.next.uses) {
		return nil, nil
	}
	collectLessOften(len(s.endpoints))
	config := s.callConfig(machine)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if s.next.command != nil {
		config.Target.ReadNext = func() discover.Choice {
			uses := s.next.command.Uses()
			if s.needsNoWait(uses) {
				stop(errNoWaitNeeded)
			}
			return uses
		}
	}
	var shown progress // nil if the wait could not begin
	config.Started = func(statuses []call.Status) { shown = newProgress(s, statuses, stdout, stderr, screen) }
	if !s.quiet {
		out := &printer{w: stderr, screen: screen}
		config.Warn = func(warning string) { out.line("warning: " + warning) }
		for _, warning := range s.next.uses.Warnings {
			config.Warn(warning)
		}
	}
	// With nothing to show, the endpoints need not take turns to report.
	if !s.quiet || s.watch && s.json {
		config.Changed = func(index int, status call.Status) bool {
			shown.update(index, status)
			return stdout.Flush() == nil // a watch ends when its lines cannot be written
		}
	}

	outcomes, failure := call.Run(ctx, s.endpoints, config)
	if shown != nil {
		shown.finish()
	}
	if errors.Is(context.Cause(ctx), errNoWaitNeeded) {
		return nil, nil
	}
	return outcomes, failure
}

func (s *settings) callConfig(machine target.Options) call.Config {
	config := call.Config{
		Loop: wait.Config{Mode: s.mode(), FailFast: s.failFast.grace},
		Target: target.Options{
			API: s.chosenAPI(), NetworkReady: s.networkReady, TestPod: s.testPod, StableFor: s.stableFor,
			Next: s.next.uses, NextRunsOnNodes: s.runsOnNodes(),
			Root: machine.Root, ThisMachine: machine.ThisMachine, ForCommand: true,
		},
		NoDiagnosis: s.noDiagnosis, FailOnDeadService: s.failOnDeadService, LogFile: s.logFile,
	}
	if s.preflight {
		config.Preflight = &s.checks
	}
	if s.tlsCA+s.tlsCert+s.tlsKey != "" {
		config.Target.TLS = &dial.TLS{CA: s.tlsCA, Cert: s.tlsCert, Key: s.tlsKey}
	}
	return config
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
		return runtimes.CRI
	}
	return strings.ToLower(strings.TrimSpace(s.api))
}

// collectLessOften trades memory for processor time. Each connection leaves about 60 KB of garbage,
// and each collection has to go through every endpoint.
func collectLessOften(endpoints int) {
	if endpoints > 100 && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
}
