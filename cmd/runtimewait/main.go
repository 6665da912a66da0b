// Runtimewait waits until container runtimes can be used, and otherwise says why not and what to do.
//
//	runtimewait [flags] [ENDPOINT...] [-- COMMAND [ARG...]]
//
// Run it with --help for the flags, exit codes and examples.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/readiness"
)

const (
	exitReady           = 0
	exitNotReady        = 1
	exitUsage           = 2
	exitPreflightFailed = 3
	exitTimedOut        = 124
	exitCannotRun       = 126
	exitNotFound        = 127
	exitSignalBase      = 128
)

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }

func run(ctx context.Context, args []string, stdout io.Writer, stderrFile *os.File) int {
	s, err := parseFlags(args)
	switch {
	case err != nil:
		return refuse(err, s.json, stdout, stderrFile)
	case s.help:
		fmt.Fprint(stdout, helpText())
		return exitReady
	case s.version:
		fmt.Fprintln(stdout, "runtimewait", buildVersion())
		return exitReady
	}

	ctx, caught := watchSignals(ctx)
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	stdout = &impatientWriter{w: stdout, ended: ctx.Done()}
	stderr := &impatientWriter{w: stderrFile, ended: ctx.Done()}
	screen := terminalOf(stderrFile)
	outcomes, failure := waitForAll(ctx, s, stdout, stderr, screen)

	if !s.quiet {
		printFindings(stderr, outcomes, s.testPod, screen)
	}
	printFailures(stderr, outcomes, failure)
	signal := caught()
	if s.json {
		if err := printResult(stdout, s.watch, outcomes, failure); err != nil {
			fmt.Fprintln(stderr, "runtimewait: cannot write the JSON:", err)
			return exitNotReady
		}
	}
	switch {
	case signal != 0:
		return exitSignalBase + int(signal)
	case failure != nil:
		return exitCode(failure, s.once)
	case s.command != nil:
		return runCommand(s.command, stderr)
	case s.watch && ctx.Err() == nil:
		return exitNotReady // only a failed write ends a watch early
	}
	return exitReady
}

func exitCode(failure *readiness.Error, once bool) int {
	switch {
	case verdict.IsInvalid(string(failure.Status.Reason)):
		return exitUsage
	case failure.Status.Reason == readiness.ReasonPreflightFailed:
		return exitPreflightFailed
	case errors.Is(failure, context.DeadlineExceeded) && !once:
		return exitTimedOut
	}
	return exitNotReady
}
