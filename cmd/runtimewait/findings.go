package main

import (
	"fmt"
	"strings"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/preflight"
)

// preflightSummary prints one line of counts and then the warnings, or with -v a row for every check.
func (p *printer) preflightSummary(outcomes []call.Outcome, startedPod bool) {
	var summaries []verdict.Verdict
	for _, o := range outcomes {
		switch {
		case len(o.Report.Findings) == 0:
		case p.verbose:
			p.table(o, startedPod)
		default:
			summaries = append(summaries, verdict.Verdict{Endpoint: o.Status.Endpoint, Message: summarize(o.Report.Findings, startedPod)})
		}
	}
	if p.verbose {
		return
	}
	for _, g := range verdict.ByCause(summaries) {
		if len(outcomes) == 1 {
			p.line("preflight: " + g.Message)
		} else {
			p.line("preflight of " + subjectOf(g, len(outcomes)) + ": " + g.Message)
		}
	}
	for _, g := range groupFindings(outcomes, preflight.Warn) {
		p.group(fmt.Sprintf("warning from the %s check on %s", g.Reason, subjectOf(g, len(outcomes))), g)
	}
}

// failedChecks prints a block for each.
func (p *printer) failedChecks(outcomes []call.Outcome) {
	for _, g := range groupFindings(outcomes, preflight.Fail) {
		p.group(fmt.Sprintf("%s failed the %s check (%s)", subjectOf(g, len(outcomes)), g.Reason, fault.ReasonPreflightFailed), g)
	}
}

// groupFindings groups the findings that have the given result. A group's Reason is the name of its check.
func groupFindings(outcomes []call.Outcome, result preflight.Result) []*verdict.Group {
	var verdicts []verdict.Verdict
	for _, o := range outcomes {
		for _, f := range o.Report.Findings {
			if f.Result == result {
				verdicts = append(verdicts, verdict.Verdict{Endpoint: o.Status.Endpoint, Reason: fault.Reason(f.Check), Message: f.Message, Hint: f.Hint})
			}
		}
	}
	return verdict.ByCause(verdicts)
}

// summarize counts the checks that passed. It names the unknown ones, since they get no block.
func summarize(findings []preflight.Finding, startedPod bool) string {
	var passed int
	var unknown []string
	for _, f := range findings {
		switch f.Result {
		case preflight.Pass:
			passed++
		case preflight.Unknown:
			unknown = append(unknown, string(f.Check))
		}
	}
	summary := fmt.Sprintf("%d of %d checks passed", passed, len(findings))
	if unknown != nil {
		summary += "; unknown: " + strings.Join(unknown, ", ") + " (-v says why)"
	}
	if !startedPod {
		summary += "; no pod was started"
	}
	return summary
}

func (p *printer) table(o call.Outcome, startedPod bool) {
	var checkWidth, resultWidth int
	for _, f := range o.Report.Findings {
		checkWidth = max(checkWidth, len(f.Check))
		resultWidth = max(resultWidth, len(f.Result))
	}
	width := p.screen.width()
	table := wrap(prefix, "preflight of "+o.Status.Endpoint, 2, width)
	for _, f := range o.Report.Findings {
		head := fmt.Sprintf("  %-*s  %-*s  ", checkWidth, f.Check, resultWidth, f.Result)
		if f.Result == preflight.Fail {
			table += head + "see below\n"
			continue
		}
		table += wrap(head, f.Message, len(head), width)
		if f.Hint != "" {
			table += wrap(strings.Repeat(" ", len(head))+"fix: ", f.Hint, len(head), width)
		}
	}
	if !startedPod {
		note := "No pod was started."
		if o.Status.API == runtimes.CRI {
			note += " To prove that one can start, add --test-pod."
		}
		table += wrap("  ", note, 2, width)
	}
	fmt.Fprint(p.w, table)
}
