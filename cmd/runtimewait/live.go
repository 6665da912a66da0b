package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
)

const frameInterval = 100 * time.Millisecond

// liveRows keeps a row for each endpoint up to date on a terminal.
type liveRows struct {
	board
	w    io.Writer
	size terminal
	// drawn is the number of lines on the screen.
	drawn int
}

func newLiveRows(w io.Writer, statuses []call.Status, size terminal) *liveRows {
	l := &liveRows{w: w, size: size}
	l.start(statuses, frameInterval, l.draw)
	return l
}

func (l *liveRows) draw() {
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	width, height := l.size()
	room := max(width-1, len("..."))
	lines := l.frame(height - 1)
	for i, line := range lines {
		if runes := []rune(line); len(runes) > room {
			lines[i] = string(runes[:room-len("...")]) + "..."
		}
	}
	// A wide character could still wrap a line, and the next frame would then erase too little.
	fmt.Fprint(l.w, l.erase(), noWrap, strings.Join(lines, "\n"), wrap)
	l.drawn = len(lines)
}

// frame returns a line for each endpoint or, if they do not fit, a count of each state.
func (l *liveRows) frame(height int) []string {
	if len(l.rows) > max(height, 1) {
		return []string{fmt.Sprintf("[%s] %s", l.elapsed(), l.tally())}
	}
	var lines []string
	for _, row := range l.rows {
		switch {
		case row.Reason == probing:
			lines = append(lines, fmt.Sprintf("[%s] %s: probing", l.elapsed(), row.Endpoint))
		case row.Ready:
			lines = append(lines, stateLine(row, row.Elapsed))
		default:
			lines = append(lines, stateLine(row, l.elapsed()))
		}
	}
	return lines
}

// erase clears line by line. tmux takes one erase from the top of the screen for a clear, and keeps each frame in its history.
func (l *liveRows) erase() string {
	if l.drawn == 0 {
		return ""
	}
	return "\r\x1b[K" + strings.Repeat("\x1b[A\x1b[K", l.drawn-1)
}

// finish leaves the ready rows. The failure that follows names the others.
func (l *liveRows) finish() {
	l.stop()
	fmt.Fprint(l.w, l.erase(), l.readyLines())
}
