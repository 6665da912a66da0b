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

	"github.com/runtimewait/runtimewait/internal/wait"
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

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout io.Writer, stderrFile *os.File) int {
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

	ctx, caught := watchSignals()
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	stderr, screen := &impatientWriter{w: stderrFile, ended: ctx.Done()}, terminalOf(stderrFile)
	call := wait.New(s.endpoints, s.config(), nil)
	failure := call.Invalid()
	if failure == nil {
		progress := newProgress(s, call.Outcomes(), &impatientWriter{w: stdout, ended: ctx.Done()}, stderr, screen)
		failure = call.Run(ctx, progress.update)
		progress.finish()
	}
	outcomes := call.Outcomes()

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

func exitCode(failure *wait.Failure, once bool) int {
	switch {
	case failure.Status.IsInvalid():
		return exitUsage
	case failure.Status.FailedPreflight():
		return exitPreflightFailed
	case errors.Is(errors.Join(failure.Causes...), context.DeadlineExceeded) && !once:
		return exitTimedOut
	}
	return exitNotReady
}
