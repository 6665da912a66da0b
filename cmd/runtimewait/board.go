package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/call"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// probing stands for the reason of an endpoint whose first attempt has not ended.
const probing fault.Reason = "probing"

// board has the latest status of each endpoint, for a display that is drawn at intervals.
type board struct {
	started time.Time

	mu   sync.Mutex
	rows []call.Status
	// counts has the number of rows with each reason, so that drawing need not visit them all.
	counts map[fault.Reason]int
	// changed has the rows that have changed since the last drawing.
	changed []int
	// timer is nil once stopped.
	timer *time.Timer
}

// start calls draw at each interval, with the board locked.
func (b *board) start(statuses []call.Status, interval time.Duration, draw func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.started = time.Now()
	b.counts = map[fault.Reason]int{probing: len(statuses)}
	b.rows = make([]call.Status, len(statuses))
	for i, status := range statuses {
		b.rows[i] = call.Status{Verdict: verdict.Verdict{Endpoint: status.Endpoint, Reason: probing}}
	}
	b.timer = time.AfterFunc(interval, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.timer != nil {
			slices.Sort(b.changed)
			b.changed = slices.Compact(b.changed)
			draw()
			b.changed = nil
			b.timer.Reset(interval)
		}
	})
}

// stop returns once nothing more will be drawn.
func (b *board) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer.Stop()
	b.timer = nil
}

func (b *board) update(index int, status call.Status) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if status.Reason != fault.ReasonPreflightFailed {
		b.counts[b.rows[index].Reason]--
		b.counts[status.Reason]++
		b.rows[index] = status
		b.changed = append(b.changed, index)
	}
}

func (b *board) elapsed() time.Duration { return time.Since(b.started).Round(100 * time.Millisecond) }

// tally says how many endpoints are in each state.
func (b *board) tally() string {
	tally := fmt.Sprintf("%d of %d ready", b.counts[fault.ReasonReady], len(b.rows))
	for _, reason := range slices.Sorted(maps.Keys(b.counts)) {
		if reason != fault.ReasonReady && b.counts[reason] > 0 {
			tally += fmt.Sprintf(", %d %s", b.counts[reason], reason)
		}
	}
	return tally
}

// readyLines has a line for each ready endpoint or, where there are many, for each kind of runtime among them.
func (b *board) readyLines(width int) string {
	var lines strings.Builder
	counts := map[string]int{}
	var slowest time.Duration
	for _, row := range b.rows {
		switch {
		case !row.Ready:
		case len(b.rows) <= maxRows:
			lines.WriteString(wrap(prefix, stateLine(row, row.Elapsed), 2, width))
		default:
			counts[describeReady(row)]++
			slowest = max(slowest, row.Elapsed)
		}
	}
	for _, runtime := range slices.Sorted(maps.Keys(counts)) {
		line := fmt.Sprintf("[%s] %d of %d endpoints Ready: %s", text.Duration(slowest), counts[runtime], len(b.rows), runtime)
		lines.WriteString(wrap(prefix, line, 2, width))
	}
	return lines.String()
}

// countLog is the progress of many endpoints in a log: a line each second in which the tally has changed,
// and one for each of the first few causes.
type countLog struct {
	board
	w       io.Writer
	printed string
	// causes has the first endpoint with each cause that was printed.
	causes []verdict.Verdict
}

func newCountLog(w io.Writer, statuses []call.Status) *countLog {
	l := &countLog{w: w}
	l.start(statuses, time.Second, l.draw)
	return l
}

func (l *countLog) draw() {
	if tally := l.tally(); tally != l.printed {
		l.printed = tally
		fmt.Fprintf(l.w, "%s[%s] %s\n", prefix, l.elapsed(), tally)
	}

	verdicts := slices.Clone(l.causes)
	for _, index := range l.changed {
		if row := l.rows[index]; !row.Ready && len(l.causes) < maxRows {
			verdicts = append(verdicts, row.Verdict)
		}
	}
	groups := verdict.ByCause(verdicts)
	for _, g := range groups[len(l.causes):min(len(groups), maxRows)] {
		l.causes = append(l.causes, g.Verdict)
		fmt.Fprintf(l.w, "%s[%s] %s %s: %s\n", prefix, l.elapsed(), subjectOf(g, len(l.rows)), g.Reason, g.Message)
	}
}

func (l *countLog) finish() {
	l.stop()
	fmt.Fprint(l.w, l.readyLines(math.MaxInt))
}
