package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
)

// refuse reports a bad command line.
func refuse(err error, asJSON bool, stdout, stderr io.Writer) int {
	status := readiness.Status{Reason: readiness.ReasonInvalidOption, Message: text.Sanitize(err.Error()), Hint: "see runtimewait --help"}
	fmt.Fprintf(stderr, "runtimewait: %s (%s)\n", status.Message, status.Hint)
	if asJSON {
		_ = printResult(stdout, false, []outcome{{status: status}}, &readiness.Error{Status: status}) // stderr has it too
	}
	return exitUsage
}

// printFailures names each endpoint that failed.
func printFailures(w io.Writer, outcomes []outcome, failure *readiness.Error) {
	if failure == nil {
		return
	}
	var lines []string
	for _, outcome := range outcomes {
		if outcome.failure != nil {
			lines = append(lines, describe(outcome.failure.Status))
		}
	}
	if failure.Status.Reason == readiness.ReasonInvalidOption {
		lines = lines[:1] // it is the same for all
	}
	if len(outcomes) > 1 && !verdict.IsInvalid(string(failure.Status.Reason)) {
		fmt.Fprintf(w, "runtimewait: not ready: %d of %d\n", len(lines), len(outcomes))
	}
	for _, line := range lines {
		fmt.Fprintln(w, "runtimewait:", line)
	}
}

// describe is the error's text with the time that was waited.
func describe(s readiness.Status) string {
	line := (&readiness.Error{Status: s}).Error()
	return strings.Replace(line, fmt.Sprintf("not ready (%s)", s.Reason), fmt.Sprintf("not ready (%s, after %s)", s.Reason, text.Duration(s.Elapsed)), 1)
}

// printFindings wraps its lines only on a terminal, so that a log can be searched.
func printFindings(w io.Writer, outcomes []outcome, startedPod bool, screen terminal) {
	width := math.MaxInt
	if screen != nil {
		width, _ = screen()
		width = cmp.Or(width, 80)
	}
	for _, outcome := range outcomes {
		if len(outcome.report.Findings) == 0 {
			continue
		}
		table := wrap("runtimewait: ", "preflight of "+outcome.status.Endpoint, width) + formatFindings(outcome.report.Findings, width)
		if !startedPod {
			table += wrap("  ", "No pod was started. To prove that one can start, add --test-pod.", width)
		}
		fmt.Fprint(w, table)
	}
}

func formatFindings(findings []preflight.Finding, width int) string {
	var checkWidth, resultWidth int
	for _, f := range findings {
		checkWidth, resultWidth = max(checkWidth, len(f.Check)), max(resultWidth, len(f.Result))
	}
	var table string
	for _, f := range findings {
		head := fmt.Sprintf("  %-*s  %-*s  ", checkWidth, f.Check, resultWidth, f.Result)
		if table += wrap(head, f.Message, width); f.Hint != "" {
			table += wrap(strings.Repeat(" ", len(head)), "fix: "+f.Hint, width)
		}
	}
	return table
}

// wrap puts words after head, breaks lines only between them, and indents the later lines as far as head reaches.
// A word that is too long for that, such as a path, gets a line of its own with less indentation.
func wrap(head, words string, width int) string {
	var lines strings.Builder
	line, isFirst := head, true
	for word := range strings.FieldsSeq(words) {
		length := utf8.RuneCountInString(word)
		if !isFirst {
			line += " "
		}
		if utf8.RuneCountInString(line)+length > width {
			lines.WriteString(strings.TrimRight(line, " ") + "\n")
			line = strings.Repeat(" ", max(min(len(head), width-length), 0))
		}
		line, isFirst = line+word, false
	}
	return lines.String() + line + "\n"
}
