package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

const (
	prefix = "runtimewait: "
	// maxNames is how many endpoints a block lists without -v.
	maxNames = 100
)

// printer writes warnings and failures as blocks.
type printer struct {
	w       io.Writer
	screen  terminal
	verbose bool
	// blocks counts those printed, so that a blank line can part them.
	blocks int
}

// block is one problem: what is wrong, why, and what to do. The last two may be empty.
type block struct {
	headline, cause, fix string
	// fixIsCommand keeps the fix on one line.
	fixIsCommand bool
}

func (p *printer) line(s string) { fmt.Fprint(p.w, wrap(prefix, s, 2, p.screen.width())) }

func (p *printer) block(b block) {
	width := p.screen.width()
	lines := wrap(prefix, b.headline, 2, width)
	if b.cause != "" {
		lines += wrap("cause: ", b.cause, 2, width)
	}
	switch {
	case b.fixIsCommand:
		lines += "fix: " + b.fix + "\n"
	case b.fix != "":
		lines += wrap("fix: ", b.fix, 2, width)
	}
	if p.blocks > 0 {
		lines = "\n" + lines
	}
	p.blocks++
	fmt.Fprint(p.w, lines)
}

// group prints the one block of the endpoints that share a cause.
func (p *printer) group(headline string, g *verdict.Group) {
	b := block{headline: headline, cause: g.Message, fix: g.Hint}
	if len(g.Endpoints) > 1 {
		b.headline += ": " + p.list(g.Endpoints)
	}
	if g.Varies {
		b.cause += " (on the first; the others are alike)"
	}
	p.block(b)
}

func (p *printer) list(names []string) string {
	if len(names) <= maxNames || p.verbose {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more (-v lists all)", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
}

// result prints how the wait ended.
func (p *printer) result(args []string, s *settings, outcomes []call.Outcome) {
	if p.forgottenDashes(args, outcomes) {
		return
	}
	if !s.quiet {
		p.preflightSummary(outcomes, s.testPod)
	}
	p.failedChecks(outcomes)
	p.failures(outcomes)
}

// failures prints a block for each cause that kept an endpoint from being ready. A failed check is not one.
func (p *printer) failures(outcomes []call.Outcome) {
	var verdicts []verdict.Verdict
	var waited time.Duration
	for _, o := range outcomes {
		if o.Failure == nil || o.Failure.Status.Reason == fault.ReasonPreflightFailed {
			continue
		}
		s := &o.Failure.Status
		if s.Reason == fault.ReasonInvalidOption { // it is about no one endpoint
			p.block(block{headline: badUsage, cause: s.Message, fix: s.Hint})
			return
		}
		verdicts = append(verdicts, s.Verdict)
		waited = max(waited, s.Elapsed)
	}
	for _, g := range verdict.ByCause(verdicts) {
		subject := subjectOf(g, len(outcomes))
		switch {
		case verdict.IsInvalid(g.Reason):
			p.group(fmt.Sprintf("cannot wait for %s (%s)", subject, g.Reason), g)
		case len(g.Endpoints) > 1:
			p.group(fmt.Sprintf("%s are not ready (%s, after %s)", subject, g.Reason, text.Duration(waited)), g)
		default:
			p.group(fmt.Sprintf("%s is not ready (%s, after %s)", subject, g.Reason, text.Duration(waited)), g)
		}
	}
}

// subjectOf names a group's one endpoint, or counts its several.
func subjectOf(g *verdict.Group, total int) string {
	switch {
	case len(g.Endpoints) > 1:
		return fmt.Sprintf("%d of %d endpoints", len(g.Endpoints), total)
	case g.Endpoint == "" || g.Endpoint == string(endpoint.Auto):
		return "the container runtime"
	case g.Source != "":
		return g.Endpoint + " (from " + g.Source + ")"
	}
	return g.Endpoint
}
