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

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/verdict"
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

func main() { os.Exit(run(context.Background(), os.Args[1:], target.Options{}, os.Stdout, os.Stderr)) }

// run takes in machine what a test stands in for: the root directory, and the commands of this machine.
func run(ctx context.Context, args []string, machine target.Options, stdoutFile io.Writer, stderrFile *os.File) int {
	s, err := parseFlags(args)
	switch {
	case err != nil:
		return refuse(err, args, s.json, stdoutFile, stderrFile)
	case s.help:
		fmt.Fprint(stdoutFile, helpText())
		return exitReady
	case s.version:
		fmt.Fprintln(stdoutFile, "runtimewait", buildVersion())
		return exitReady
	}

	if s.testPod { // it has to live to remove its pod
		surviveBrokenPipes()
	}
	ctx, caught := watchSignals(ctx)
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	s.next, err = readNextCommand(ctx, s, machine.Root)
	if err != nil {
		return refuseKubeadmConfig(err, s.json, stdoutFile, stderrFile)
	}

	stdout := &impatientWriter{w: stdoutFile, ended: ctx.Done()}
	stderr := &impatientWriter{w: stderrFile, ended: ctx.Done()}
	defer stderr.Flush() // a failure has nowhere to be reported
	out := &printer{w: stderr, screen: terminalOf(stderrFile), verbose: s.verbose}
	outcomes, failure := waitForAll(ctx, s, machine, stdout, stderr, out.screen)
	out.result(args, s, outcomes)
	// The two may be one pipe, in which the text must not split the JSON.
	_ = stderr.Flush()
	if s.json {
		_ = printResult(stdout, s.watch, outcomes, failure) // Flush has the error
	}
	// A signal ends a stalled write, so signals stay caught until all is written.
	jsonErr := stdout.Flush()
	signal := caught()

	// A reader that has stopped does not hide why the wait ended.
	endedAnyway := errors.Is(jsonErr, os.ErrDeadlineExceeded) && (failure != nil || signal != 0)
	switch {
	case jsonErr != nil && !s.watch && !endedAnyway:
		out.line("cannot write the JSON: " + jsonErr.Error())
		return exitNotReady
	case signal != 0:
		return exitSignalBase + int(signal)
	case failure != nil:
		return exitCode(failure, s)
	case s.command != nil:
		return runCommand(s.command, stderr)
	case s.watch && ctx.Err() == nil:
		return exitNotReady // only a failed write ends a watch early
	}
	return exitReady
}

func exitCode(failure *call.Failure, s *settings) int {
	switch {
	case verdict.IsInvalid(failure.Status.Reason):
		return exitUsage
	case failure.Status.Reason == fault.ReasonPreflightFailed:
		return exitPreflightFailed
	case s.once, failure.Status.Reason.Permanent() && s.failFast.grace == nil:
		return exitNotReady
	case errors.Is(errors.Join(failure.Causes...), context.DeadlineExceeded):
		return exitTimedOut
	}
	return exitNotReady
}
