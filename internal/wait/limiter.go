package wait

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/fakeclock"
)

const (
	// maxStarts is how many attempts of one kind the process starts at once.
	maxStarts = 32
	// spareFiles are left for the rest of the process.
	spareFiles = 32
)

// Cost is what an attempt on a target takes.
type Cost struct {
	// Files is how many it may have open at once.
	Files int
	// Startup is how long it may take to get going. One that takes longer is waiting for its server.
	Startup time.Duration
	// Dialing, if set, reports whether a caller's dialer has yet to return.
	Dialing func() bool
}

// DialCost is that of a socket or port that this process dials.
var DialCost = Cost{Files: 2, Startup: 50 * time.Millisecond}

// Limiter makes one call's attempts take turns with one another, and with those of the process's other calls.
type Limiter struct {
	endpoints int
	// scarce says that the process may not open enough files to keep a connection to each endpoint.
	scarce bool
	// call bounds what this call alone runs short of: open files, and its own dialer.
	call    *lanes
	process *lanes
}

var processLanes = &lanes{size: maxStarts}

// NewLimiter returns the limiter for a call. It takes the cost of each of its targets.
func NewLimiter(costs []Cost) *Limiter { return newLimiter(costs, maxOpenFiles()) }

func newLimiter(costs []Cost, openFiles int) *Limiter {
	needed := 0
	mostForOne := 1
	for _, cost := range costs {
		needed += cost.Files
		mostForOne = max(mostForOne, cost.Files)
	}
	available := openFiles - spareFiles
	l := &Limiter{endpoints: len(costs), scarce: len(costs) > 1 && needed > available, call: &lanes{size: maxStarts}, process: processLanes}
	if l.scarce {
		l.call.size = max(available/mostForOne/2, 1) // half for each of the two lanes
	}
	if fakeclock.InUse() {
		l.process = &lanes{size: maxStarts}
	}
	return l
}

// Backlogged reports whether attempts of the given cost are queueing for their turn.
func (l *Limiter) Backlogged(cost Cost) bool {
	lane := l.process.lane(cost.Startup, false)
	lane.mu.Lock()
	defer lane.mu.Unlock()
	return len(lane.queue) > 0
}

// turn is an attempt's place in the call's lane and in the process's. Either may be nil.
type turn struct{ call, process *slot }

// take waits for a turn, and reports false if ctx ends first. An endpoint whose last attempt timed out
// queues in another lane, so that hung hosts do not delay the rest.
func (l *Limiter) take(ctx context.Context, t *turn, cost Cost, timedOut bool) bool {
	if ctx.Err() != nil {
		return false
	}
	if l.scarce {
		t.call = l.call.lane(0, timedOut).join(func() bool { return true })
	} else if cost.Dialing != nil {
		t.call = l.call.lane(cost.Startup, timedOut).join(cost.Dialing)
	}
	if t.call != nil && !t.call.await(ctx) {
		return false
	}
	t.process = l.process.lane(cost.Startup, timedOut).join(nil)
	return t.process.await(ctx)
}

// probed gives the process's slot back at once, since the caller's code runs next and must not hold back other calls.
func (t *turn) probed(timedOut bool) {
	t.process.leave(!timedOut)
	t.process = nil
}

func (t *turn) end() {
	t.process.leave(false)
	t.call.leave(false)
	*t = turn{}
}
