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

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	s, err := parseFlags(args)
	switch {
	case err != nil:
		return refuse(err, s.json, stdout, stderr)
	case s.help:
		fmt.Fprint(stdout, helpText())
		return exitReady
	case s.version:
		fmt.Fprintln(stdout, "runtimewait", buildVersion())
		return exitReady
	}

	ctx, stopSignals := watchSignals()
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	result := wait(ctx, s, stderr)
	signal := stopSignals()

	if !s.quiet {
		printFindings(stderr, result)
	}
	printFailures(stderr, result)
	if s.json {
		if err := printJSON(stdout, result); err != nil {
			fmt.Fprintln(stderr, "runtimewait: cannot write the JSON:", err)
			return exitNotReady
		}
	}
	switch {
	case signal != 0:
		return exitSignalBase + int(signal)
	case result.err != nil:
		return exitCode(result.err, s.once)
	case s.command != nil:
		return runCommand(s.command, stderr)
	}
	return exitReady
}

func exitCode(err *readiness.Error, once bool) int {
	switch {
	case isInvalid(err.Status):
		return exitUsage
	case err.Status.Reason == readiness.ReasonPreflightFailed:
		return exitPreflightFailed
	case errors.Is(err, context.DeadlineExceeded) && !once:
		return exitTimedOut
	}
	return exitNotReady
}

func isInvalid(status readiness.Status) bool {
	return status.Reason == readiness.ReasonInvalidEndpoint || status.Reason == readiness.ReasonInvalidOption
}
