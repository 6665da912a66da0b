package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/readiness"
)

// refuse reports a bad command line.
func refuse(err error, asJSON bool, stdout, stderr io.Writer) int {
	status := readiness.Status{Reason: readiness.ReasonInvalidOption, Message: text.Quote(err.Error()), Hint: "see runtimewait --help"}
	fmt.Fprintf(stderr, "runtimewait: %s (%s)\n", status.Message, status.Hint)
	if asJSON {
		_ = printJSON(stdout, result{runtimes: []runtimeResult{{status: status}}, err: &readiness.Error{Status: status}}) // stderr has it too
	}
	return exitUsage
}

// printFailures names each endpoint that failed.
func printFailures(w io.Writer, r result) {
	if r.err == nil {
		return
	}
	var lines []string
	for _, runtime := range r.runtimes {
		failure := cmp.Or(runtime.failure, &readiness.Error{Status: runtime.status})
		if !failure.Status.Ready && isInvalid(failure.Status) == isInvalid(r.err.Status) {
			lines = append(lines, failure.Error())
		}
	}
	if r.err.Status.Reason == readiness.ReasonInvalidOption {
		lines = lines[:1] // it is the same for all
	}
	if len(r.runtimes) > 1 && !isInvalid(r.err.Status) {
		fmt.Fprintf(w, "runtimewait: not ready: %d of %d\n", len(lines), len(r.runtimes))
	}
	for _, line := range lines {
		fmt.Fprintln(w, "runtimewait:", line)
	}
}

func printFindings(w io.Writer, r result) {
	for _, runtime := range r.runtimes {
		if len(runtime.findings) == 0 {
			continue
		}
		fmt.Fprintf(w, "runtimewait: preflight of %s\n", runtime.status.Endpoint)
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, finding := range runtime.findings {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", finding.Check, finding.Result, finding.Message)
			if finding.Hint != "" {
				fmt.Fprintf(table, "  \t\tfix: %s\n", finding.Hint)
			}
		}
		table.Flush()
	}
}
