package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
)

const (
	frameInterval = 100 * time.Millisecond
	minWidth      = len("...")
)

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
	lines := fit(l.frame(height-1), max(width-1, minWidth), height-1)
	// A wide character could still wrap a line, and the next frame would then erase too little.
	fmt.Fprint(l.w, l.erase(), noWrap, strings.Join(lines, "\n"), wrap)
	l.drawn = len(lines)
}

// fit wraps each row to the screen's width. It cuts a row only if it needs more than its share of the height.
func fit(rows []string, width, height int) []string {
	var lines []string
	for i, row := range rows {
		var wrapped []string
		for line := range strings.Lines(wrap("", row, 2, width)) {
			for part := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")), width) {
				wrapped = append(wrapped, string(part))
			}
		}
		share := max((height-len(lines))/(len(rows)-i), 1)
		if len(wrapped) > share {
			wrapped = wrapped[:share]
			last := []rune(wrapped[share-1])
			wrapped[share-1] = string(last[:min(len(last), width-len("..."))]) + "..."
		}
		lines = append(lines, wrapped...)
	}
	return lines
}

// frame returns a row for each endpoint or, if they do not fit, a count of each state.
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
	fmt.Fprint(l.w, l.erase(), l.readyLines(l.size.width()))
}
