package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/readiness"
)

// progress shows a wait. update may be called from any goroutine.
type progress interface {
	update(readiness.Status)
	finish()
}

func newProgress(stderr io.Writer, s *settings, runtimes []runtimeResult) progress {
	if s.quiet {
		return &changeLog{w: io.Discard}
	}
	file, isFile := stderr.(*os.File)
	if !isFile || s.verbose || s.once || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return &changeLog{w: stderr, verbose: s.verbose}
	}
	return newLiveRows(file, runtimes, func() (int, int) {
		width, height, _ := term.GetSize(int(file.Fd())) // zero stands for unknown
		return width, height
	})
}

// changeLog prints one line for each change of state.
type changeLog struct {
	mu      sync.Mutex
	w       io.Writer
	verbose bool
}

func (l *changeLog) update(s readiness.Status) {
	line := "runtimewait: " + stateLine(s, s.Elapsed)
	if l.verbose {
		line += details(s)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(l.w, line)
}

func (*changeLog) finish() {}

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
	return fmt.Sprintf("[%s] %s %s: %s", text.Duration(elapsed), s.Endpoint, s.Reason, state)
}

func details(s readiness.Status) string {
	parts := []string{fmt.Sprint("attempt ", s.Attempts)}
	if s.Source != "" && !s.Ready {
		parts = append(parts, "from "+s.Source)
	}
	for _, c := range s.Conditions {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s=%t %s", c.Type, c.Status, c.Reason)))
	}
	if s.Hint != "" {
		parts = append(parts, "fix: "+s.Hint)
	}
	return " [" + strings.Join(parts, "; ") + "]"
}
