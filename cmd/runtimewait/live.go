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
	size    terminal
	started time.Time

	mu   sync.Mutex
	rows []readiness.Status
	// counts has the number of rows with each reason, so that a frame need not visit them all.
	counts map[readiness.Reason]int
	drawn  int         // lines on the screen
	timer  *time.Timer // nil once finished
}

func newLiveRows(w io.Writer, statuses []readiness.Status, size terminal) *liveRows {
	l := &liveRows{w: w, size: size, started: time.Now(), counts: map[readiness.Reason]int{}}
	for _, row := range statuses {
		row.Message = "probing"
		l.rows = append(l.rows, row)
		l.counts[row.Reason]++
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(frameInterval, l.draw)
	return l
}

func (l *liveRows) update(index int, status readiness.Status, _ []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status.Reason != readiness.ReasonPreflightFailed {
		l.counts[l.rows[index].Reason]--
		l.counts[status.Reason]++
		l.rows[index] = status
	}
	return true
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
	elapsed := time.Since(l.started).Round(frameInterval)
	if len(l.rows) > max(height, 1) {
		summary := fmt.Sprintf("[%s] %d of %d ready", elapsed, l.counts[readiness.ReasonReady], len(l.rows))
		for _, reason := range slices.Sorted(maps.Keys(l.counts)) {
			if reason != readiness.ReasonReady && l.counts[reason] > 0 {
				summary += fmt.Sprintf(", %d %s", l.counts[reason], reason)
			}
		}
		return []string{summary}
	}
	var lines []string
	for _, row := range l.rows {
		if row.Ready {
			lines = append(lines, stateLine(row, row.Elapsed))
		} else {
			lines = append(lines, stateLine(row, elapsed))
		}
	}
	return lines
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
	fmt.Fprint(l.w, l.erase())
	for _, row := range l.rows {
		if row.Ready {
			fmt.Fprintln(l.w, "runtimewait:", stateLine(row, row.Elapsed))
		}
	}
}
