package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
)

const frameInterval = 100 * time.Millisecond

// liveRows keeps a row for each endpoint up to date on a terminal.
type liveRows struct {
	w       io.Writer
	size    func() (width, height int)
	started time.Time

	mu    sync.Mutex
	rows  []readiness.Status
	drawn int         // lines on the screen
	timer *time.Timer // nil once finished
}

func newLiveRows(w io.Writer, runtimes []runtimeResult, size func() (int, int)) *liveRows {
	l := &liveRows{w: w, size: size, started: time.Now()}
	for _, runtime := range runtimes {
		row := runtime.status
		row.Message = "asking"
		l.rows = append(l.rows, row)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(frameInterval, l.draw)
	return l
}

func (l *liveRows) update(status readiness.Status) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, row := range l.rows {
		// Only "auto" has a source, and its endpoint changes with what is found.
		if row.Source == status.Source && (row.Source != "" || row.Endpoint == status.Endpoint) {
			l.rows[i] = status
		}
	}
}

func (l *liveRows) draw() {
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		return
	}
	width, height := l.size()
	lines := l.frame(cmp.Or(height, 24) - 1)
	for i, line := range lines {
		if runes, room := []rune(line), max(cmp.Or(width, 80)-1, 4); len(runes) > room {
			lines[i] = string(runes[:room-3]) + "..."
		}
	}
	// A wide character could still wrap a line, and the next frame would then erase too little.
	fmt.Fprint(l.w, l.erase(), noWrap, strings.Join(lines, "\n"), wrap)
	l.drawn = len(lines)
	l.timer.Reset(frameInterval)
}

// frame returns a line for each endpoint or, if they do not fit, a count of each state.
func (l *liveRows) frame(height int) []string {
	var lines []string
	elapsed, counts := time.Since(l.started).Round(frameInterval), map[readiness.Reason]int{}
	for _, row := range l.rows {
		if counts[row.Reason]++; row.Ready {
			lines = append(lines, stateLine(row, row.Elapsed))
		} else {
			lines = append(lines, stateLine(row, elapsed))
		}
	}
	if len(lines) <= max(height, 1) {
		return lines
	}
	summary := fmt.Sprintf("[%s] %d of %d ready", elapsed, counts[readiness.ReasonReady], len(l.rows))
	delete(counts, readiness.ReasonReady)
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		summary += fmt.Sprintf(", %d %s", counts[reason], reason)
	}
	return []string{summary}
}

func (l *liveRows) erase() string {
	if l.drawn == 0 {
		return ""
	}
	return "\r" + strings.Repeat("\x1b[A", l.drawn-1) + "\x1b[J"
}

// finish leaves the ready rows. The error that follows names the others.
func (l *liveRows) finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer.Stop()
	l.timer = nil
	last := l.erase()
	for _, row := range l.rows {
		if row.Ready {
			last += "runtimewait: " + stateLine(row, row.Elapsed) + "\n"
		}
	}
	fmt.Fprint(l.w, last)
}
