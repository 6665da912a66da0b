package wait

import (
	"context"
	"time"
)

// stallChecks is how many checks in a row must find that no attempt has ended.
const stallChecks = 5

// gate is a semaphore that hung attempts cannot block. When none of its attempts has ended for a while, they are
// waiting for their servers. They go on, and the gate takes a new set of slots.
//
// An attempt's age would not show that: on a busy machine every attempt is slow, and starting more makes them all slower.
type gate struct {
	// patience is that while. With 0 the gate is a plain semaphore.
	patience time.Duration
	// front is held by the first in the queue, which alone uses slots.
	front chan struct{}
	slots chan struct{}
}

func newGate(size int, patience time.Duration) *gate {
	return &gate{patience: patience, front: make(chan struct{}, 1), slots: make(chan struct{}, size)}
}

// slot is held by an attempt. The zero value is none.
type slot struct{ in chan struct{} }

func (s *slot) release() {
	if s.in != nil {
		<-s.in
		s.in = nil
	}
}

// enter reports false if ctx ends first. Hung attempts keep their slots for as long as mayAdd returns false.
func (g *gate) enter(ctx context.Context, mayAdd func() bool) (slot, bool) {
	select {
	case g.front <- struct{}{}:
	case <-ctx.Done():
		return slot{}, false
	}
	defer func() { <-g.front }()
	interval := g.patience / stallChecks
	for quiet := 0; ; {
		var check <-chan time.Time
		if interval > 0 && len(g.slots) == cap(g.slots) {
			check = time.After(interval)
		}
		armed := time.Now()
		select {
		case g.slots <- struct{}{}:
			return slot{g.slots}, true
		case <-ctx.Done():
			return slot{}, false
		case <-check:
		}
		// A check that comes late shows that it is this process which is slow, and not the servers.
		if time.Since(armed) < 2*interval {
			quiet++
		}
		if quiet >= stallChecks && mayAdd() {
			g.slots = make(chan struct{}, cap(g.slots))
		}
	}
}

// hasQueue reports whether an attempt is waiting to enter.
func (g *gate) hasQueue() bool { return len(g.front) > 0 }
