package wait

import (
	"context"
	"slices"
	"sync"
	"time"
)

// lanes has a lane for each kind of attempt.
type lanes struct {
	size int

	mu     sync.Mutex
	byKind map[laneKind]*lane
}

type laneKind struct {
	patience time.Duration
	timedOut bool
}

func (l *lanes) lane(patience time.Duration, timedOut bool) *lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	kind := laneKind{patience, timedOut}
	if l.byKind == nil {
		l.byKind = map[laneKind]*lane{}
	}
	if l.byKind[kind] == nil {
		l.byKind[kind] = &lane{size: l.size, patience: patience}
	}
	return l.byKind[kind]
}

// stallChecks is how many looks in a row must find no progress. A look that runs late does not count.
const stallChecks = 5

// lane is a semaphore that hung attempts cannot block. When no attempt has finished for a while, those that have
// had their time are waiting for their servers, and lose their slots while they go on.
//
// Age alone would not do: on a busy machine every attempt is slow, and starting more makes them all slower.
type lane struct {
	size int
	// patience is how long an attempt keeps its slot, at least. With 0 the lane never checks for a stall.
	patience time.Duration

	mu      sync.Mutex
	holders []*slot
	queue   []*slot
	// checking is set while checkStall is due. quietChecks counts its runs since an attempt last finished.
	checking    bool
	quietChecks int
	// starved says that the latest check ran late, so it is this process that is slow, and not the servers.
	starved bool
}

// slot is one attempt's place in a lane.
type slot struct {
	lane *lane
	// busy, if set, keeps the slot from being taken away for as long as it returns true.
	busy func() bool
	// admitted is nil for a slot that did not have to queue. Otherwise it is closed when the attempt may start.
	admitted chan struct{}
	since    time.Time
	left     bool
}

// join never blocks. The slot has to be awaited, and left in the end.
func (l *lane) join(busy func() bool) *slot {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &slot{lane: l, busy: busy}
	if len(l.queue) == 0 && len(l.holders) == l.size {
		l.dropOverdue()
	}
	if len(l.queue) == 0 && len(l.holders) < l.size {
		l.hold(s)
		return s
	}
	s.admitted = make(chan struct{})
	l.queue = append(l.queue, s)
	l.checkLater()
	return s
}

func (s *slot) await(ctx context.Context) bool {
	if s.admitted == nil {
		return true
	}
	select {
	case <-s.admitted:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// leave gives the slot, which may be nil, back. finished says that the attempt ended before its timeout.
func (s *slot) leave(finished bool) {
	if s == nil {
		return
	}
	l := s.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	s.left = true
	if finished {
		l.quietChecks = 0
	}
	if i := slices.Index(l.holders, s); i >= 0 {
		l.holders = slices.Delete(l.holders, i, i+1)
		l.fill()
		return
	}
	if !finished || l.starved {
		return
	}
	// An attempt that had lost its slot lets one more in. Otherwise slow servers, by finishing, would keep the lane shut.
	if next := l.dequeue(); next != nil {
		close(next.admitted)
	}
}

func (l *lane) hold(s *slot) {
	s.since = time.Now()
	l.holders = append(l.holders, s)
}

// dequeue returns the first slot that still waits, or nil.
func (l *lane) dequeue() *slot {
	for len(l.queue) > 0 {
		first := l.queue[0]
		l.queue[0] = nil
		l.queue = l.queue[1:]
		if !first.left {
			return first
		}
	}
	return nil
}

func (l *lane) fill() {
	for len(l.holders) < l.size {
		next := l.dequeue()
		if next == nil {
			return
		}
		l.hold(next)
		close(next.admitted)
	}
}

func (l *lane) dropOverdue() {
	l.holders = slices.DeleteFunc(l.holders, func(s *slot) bool {
		isBusy := s.busy != nil && s.busy()
		return time.Since(s.since) >= l.patience && !isBusy
	})
}

func (l *lane) checkLater() {
	if l.checking || l.patience == 0 || len(l.queue) == 0 {
		return
	}
	l.checking = true
	interval := l.patience / stallChecks
	armed := time.Now()
	time.AfterFunc(interval, func() { l.checkStall(time.Since(armed) > 2*interval) })
}

func (l *lane) checkStall(late bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checking = false
	l.starved = late
	if !late {
		l.quietChecks++
	}
	if l.quietChecks >= stallChecks {
		l.dropOverdue()
		l.fill()
	}
	l.checkLater()
}
