package main

import (
	"io"
	"os"
	"slices"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

const badUsage = "bad usage (" + string(fault.ReasonInvalidOption) + ")"

// refuse reports a command line that does not parse.
func refuse(err error, args []string, asJSON bool, stdout io.Writer, stderr *os.File) int {
	b, found := withDashes(args)
	if !found {
		b = block{cause: text.Sanitize(err.Error()), fix: "see the flags (runtimewait --help)"}
	}
	return printRefusal(b, asJSON, stdout, stderr)
}

// refuseKubeadmConfig reports a --kubeadm-config that cannot be used.
func refuseKubeadmConfig(err error, asJSON bool, stdout io.Writer, stderr *os.File) int {
	const fix = "give --kubeadm-config a readable file that kubeadm accepts (kubeadm config validate --config FILE)"
	return printRefusal(block{cause: text.Sanitize(err.Error()), fix: fix}, asJSON, stdout, stderr)
}

func printRefusal(b block, asJSON bool, stdout io.Writer, stderr *os.File) int {
	b.headline = badUsage
	out := &printer{w: stderr, screen: terminalOf(stderr)}
	out.block(b)
	if asJSON {
		status := call.Status{Verdict: verdict.Verdict{Reason: fault.ReasonInvalidOption, Message: b.cause, Hint: b.fix}}
		_ = printResult(stdout, false, []call.Outcome{{Status: status}}, &call.Failure{Status: status}) // stderr has it too
	}
	return exitUsage
}

// forgottenDashes explains bad endpoints that are the words of a command, and reports whether they were.
func (p *printer) forgottenDashes(args []string, outcomes []call.Outcome) bool {
	isBad := func(o call.Outcome) bool { return o.Status.Reason == fault.ReasonInvalidEndpoint }
	if !slices.ContainsFunc(outcomes, isBad) {
		return false
	}
	b, found := withDashes(args)
	if !found {
		return false
	}
	b.headline = "bad usage (" + string(fault.ReasonInvalidEndpoint) + ")"
	p.block(b)
	return true
}
