package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/readiness"
)

// progress shows a wait.
type progress interface {
	// update returns false to end the wait. missing lists the well-known sockets that do not exist.
	update(index int, status readiness.Status, missing []string) bool
	finish()
}

func newProgress(s *settings, statuses []readiness.Status, stdout, stderr io.Writer, screen terminal) progress {
	switch {
	case s.watch && s.json:
		return jsonLines{newEncoder(stdout)}
	case s.quiet:
		return changeLog{w: io.Discard}
	case screen == nil || s.verbose || s.once || s.watch:
		return changeLog{w: stderr, verbose: s.verbose, onlyReady: s.once}
	}
	return newLiveRows(stderr, statuses, screen)
}

// changeLog prints one line for each change of state.
type changeLog struct {
	w       io.Writer
	verbose bool
	// onlyReady is for a single attempt, whose error says the rest.
	onlyReady bool
}

func (l changeLog) update(_ int, s readiness.Status, missing []string) bool {
	if s.Reason == readiness.ReasonPreflightFailed || l.onlyReady && !s.Ready && !l.verbose {
		return true
	}
	line := "runtimewait: " + stateLine(s, s.Elapsed)
	if l.verbose {
		line += details(s, missing)
	}
	fmt.Fprintln(l.w, line)
	return true
}

func (changeLog) finish() {}

func stateLine(s readiness.Status, elapsed time.Duration) string {
	state := s.Message
	if s.Ready {
		state = strings.Join(strings.Fields(fmt.Sprintf("%s %s (%s", s.Runtime, s.Version, strings.TrimSpace(string(s.API)+" "+s.APIVersion))), " ") + ")"
		if s.Source != "" {
			state += ", from " + s.Source
		}
		if s.Message != "" {
			state += "; " + s.Message
		}
	}
	if s.Restarts > 0 {
		state += fmt.Sprintf(" (restarts seen: %d)", s.Restarts)
	}
	return fmt.Sprintf("[%s] %s %s: %s", text.Duration(elapsed), s.Endpoint, s.Reason, state)
}

func details(s readiness.Status, missing []string) string {
	parts := []string{fmt.Sprint("attempt ", s.Attempts)}
	if s.Source != "" && !s.Ready {
		parts = append(parts, "from "+s.Source)
	}
	for _, c := range s.Conditions {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s=%t %s", c.Type, c.Status, c.Reason)))
	}
	if missing != nil {
		parts = append(parts, "missing: "+strings.Join(missing, ", "))
	}
	if s.Hint != "" {
		parts = append(parts, "fix: "+s.Hint)
	}
	return " [" + strings.Join(parts, "; ") + "]"
}
