package wait

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fakeclock"
)

const (
	// maxStarts is how many attempts start at once. More would only share the processor, and then time out together.
	maxStarts = 32
	// spareFiles are left for the rest of the process.
	spareFiles = 32
)

// Cost is what an attempt on a target takes.
type Cost struct {
	// Files is how many it may have open at once.
	Files int
	// Login says that it may start ssh.
	Login bool
	// Commands counts those that all attempts so far have started on a node.
	Commands int
	// Dialing, if set, reports whether a caller's dialer has yet to return.
	Dialing func() bool
}

// DialCost is that of a socket or port that this process dials.
var DialCost = Cost{Files: 2}

// An attempt that takes longer than these to get going is waiting for its server.
const (
	dialStartup  = 50 * time.Millisecond
	loginStartup = 500 * time.Millisecond
)

// hungAfter is how long an unanswered attempt has to take to count as hung.
func (c Cost) hungAfter() time.Duration {
	if c.Login {
		return 10 * loginStartup
	}
	return 10 * dialStartup
}

// gates has a second gate for the endpoints whose last attempt hung, so that those do not delay the rest.
type gates struct{ usual, hung *gate }

func newGates(size int, patience time.Duration) *gates {
	return &gates{usual: newGate(size, patience), hung: newGate(size, patience)}
}

func (g *gates) choose(hung bool) *gate {
	if hung {
		return g.hung
	}
	return g.usual
}

// processLogins are all that calls share, because a login starts child processes.
var processLogins = newGates(maxStarts, loginStartup)

// Limiter bounds how many of one call's attempts start at once.
type Limiter struct {
	endpoints     int
	dials, logins *gates
	// files is nil unless the process may not open enough to keep a connection to each endpoint.
	files *gates
	// dialing has the [Cost.Dialing] of each endpoint that has one.
	dialing []func() bool
}

// NewLimiter returns the limiter for a call. It takes the cost of each of its targets.
func NewLimiter(costs []Cost) *Limiter { return newLimiter(costs, maxOpenFiles()) }

func newLimiter(costs []Cost, openFiles int) *Limiter {
	l := &Limiter{endpoints: len(costs), dials: newGates(maxStarts, dialStartup), logins: processLogins}
	if fakeclock.InUse() {
		l.logins = newGates(maxStarts, loginStartup) // a fake clock stands still while a channel from outside is awaited
	}
	needed := 0
	mostForOne := 1
	for _, cost := range costs {
		needed += cost.Files
		mostForOne = max(mostForOne, cost.Files)
		if cost.Dialing != nil {
			l.dialing = append(l.dialing, cost.Dialing)
		}
	}
	available := openFiles - spareFiles
	if len(costs) > 1 && needed > available {
		forEachGate := available / mostForOne / 2
		l.files = newGates(max(forEachGate, 1), 0)
	}
	return l
}

func (l *Limiter) scarce() bool { return l.files != nil }

// Backlogged reports whether dials are queueing.
func (l *Limiter) Backlogged() bool { return l.dials.usual.hasQueue() }

// admit waits until an attempt may start, and reports false if ctx ends first. files has to be released either way.
func (l *Limiter) admit(ctx context.Context, cost Cost, hung bool) (files, start slot, admitted bool) {
	if l.scarce() {
		files, admitted = l.files.choose(hung).enter(ctx, nil)
		if !admitted {
			return files, start, false
		}
	}
	starts := l.dials
	if cost.Login {
		starts = l.logins
	}
	start, admitted = starts.choose(hung).enter(ctx, l.dialerHasRoom)
	if dial.Expired(ctx) {
		start.release()
		return files, start, false
	}
	return files, start, admitted
}

// dialerHasRoom bounds the calls of a caller's dialer that are outstanding, since we cannot know what each takes.
func (l *Limiter) dialerHasRoom() bool {
	outstanding := 0
	for _, isDialing := range l.dialing {
		if isDialing() {
			outstanding++
		}
	}
	return outstanding < maxStarts
}
