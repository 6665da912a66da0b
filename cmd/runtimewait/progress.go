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
	// update returns false to end the wait.
	update(index int, status call.Status) bool
	finish()
}

func newProgress(s *settings, statuses []call.Status, stdout, stderr *impatientWriter, screen terminal) progress {
	switch {
	case s.watch && s.json:
		return jsonLines{newEncoder(unqueued{stdout})}
	case s.quiet:
		return &changeLog{w: io.Discard, withCause: true}
	case s.verbose || s.watch:
		return &changeLog{w: stderr, withCause: true, verbose: s.verbose}
	case screen != nil:
		return newLiveRows(unqueued{stderr}, statuses, screen)
	case len(statuses) > maxRows:
		return newCountLog(stderr, statuses)
	}
	return &changeLog{w: stderr, withCause: s.timeout == 0, onlyReady: s.once, lastReasons: map[int]fault.Reason{}}
}

// changeLog prints one line for each change of state.
type changeLog struct {
	w io.Writer
	// withCause is for a wait that may never end. Any other gives only the reason, and leaves the cause to its failure.
	withCause bool
	verbose   bool
	// onlyReady is for a single attempt, whose failure follows at once.
	onlyReady bool
	// lastReasons has the reason last printed for each endpoint, where a line has nothing else that could be news.
	lastReasons map[int]fault.Reason
}

func (l *changeLog) update(index int, s call.Status) bool {
	switch {
	case s.Reason == fault.ReasonPreflightFailed:
	case l.verbose:
		fmt.Fprintln(l.w, prefix+stateLine(s, s.Elapsed)+details(s))
	case l.onlyReady && !s.Ready:
	case s.Ready || l.withCause:
		fmt.Fprintln(l.w, prefix+stateLine(s, s.Elapsed))
	case s.Reason != l.lastReasons[index]:
		l.lastReasons[index] = s.Reason
		fmt.Fprintf(l.w, "%s[%s] %s %s: waiting\n", prefix, text.Duration(s.Elapsed), s.Endpoint, s.Reason)
	}
	return true
}

func (*changeLog) finish() {}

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
