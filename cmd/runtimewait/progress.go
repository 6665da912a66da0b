package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// maxRows is the most endpoints that get lines of their own in a log, and at the end on a terminal. More are counted.
const maxRows = 10

// progress shows a wait.
type progress interface {
	update(index int, status call.Status)
	finish()
}

func newProgress(s *settings, statuses []call.Status, stdout, stderr *impatientWriter, screen terminal) progress {
	switch {
	case s.watch && s.json:
		return jsonLines{newEncoder(stdout)}
	case s.quiet:
		return &changeLog{w: io.Discard}
	case s.verbose || s.watch:
		return &changeLog{w: stderr, screen: screen, verbose: s.verbose}
	case screen != nil:
		return newLiveRows(unqueued{stderr}, statuses, screen)
	case len(statuses) > maxRows:
		return newCountLog(stderr, statuses)
	}
	return &causeLog{w: stderr, onlyReady: s.once, printed: map[printedCause]bool{}}
}

// changeLog prints a line for every change of state.
type changeLog struct {
	w       io.Writer
	screen  terminal
	verbose bool
}

func (l *changeLog) update(_ int, s call.Status) {
	if s.Reason == fault.ReasonPreflightFailed {
		return
	}
	line := stateLine(s, s.Elapsed)
	if l.verbose {
		line += details(s)
	}
	fmt.Fprint(l.w, wrap(prefix, line, 2, l.screen.width()))
}

func (*changeLog) finish() {}

// causeLog prints each cause once, as soon as it is known. So a crash loop does not give a line for each flap.
type causeLog struct {
	w io.Writer
	// onlyReady is for a single attempt, whose failure follows at once.
	onlyReady bool
	printed   map[printedCause]bool
}

type printedCause struct {
	index int
	key   string
}

func (l *causeLog) update(index int, s call.Status) {
	cause := printedCause{index, s.CauseKey()}
	isNews := !l.onlyReady && !l.printed[cause] && s.Reason != fault.ReasonPreflightFailed
	if s.Ready || isNews {
		l.printed[cause] = true
		fmt.Fprintln(l.w, prefix+stateLine(s, s.Elapsed))
	}
}

func (*causeLog) finish() {}

func stateLine(s call.Status, elapsed time.Duration) string {
	state := s.Message
	if s.Ready {
		state = describeReady(s)
	}
	if s.Restarts > 0 {
		state += fmt.Sprintf(" (restarts seen: %d)", s.Restarts)
	}
	return fmt.Sprintf("[%s] %s %s: %s", text.Duration(elapsed), s.Endpoint, s.Reason, state)
}

func describeReady(s call.Status) string {
	runtime := strings.TrimSpace(s.Runtime + " " + s.Version)
	api := strings.TrimSpace(s.API + " " + s.APIVersion)
	description := strings.TrimSpace(runtime + " (" + api + ")")
	if s.Source != "" {
		description += ", from " + s.Source
	}
	if s.Message != "" {
		description += "; " + s.Message
	}
	return description
}

func details(s call.Status) string {
	parts := []string{fmt.Sprint("attempt ", s.Attempts)}
	if s.Source != "" && !s.Ready {
		parts = append(parts, "from "+s.Source)
	}
	for _, c := range s.Conditions {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s=%t %s", c.Type, c.Status, c.Reason)))
	}
	if s.Missing != nil {
		parts = append(parts, "missing: "+strings.Join(s.Missing, ", "))
	}
	if s.Hint != "" {
		parts = append(parts, "hint: "+s.Hint)
	}
	return " [" + strings.Join(parts, "; ") + "]"
}
