package soak

import (
	"sync"
	"testing"
	"time"
)

// stalls is when the machine did not run this process. A wait can neither end nor see anything then.
type stalls []span

// recordStalls records them until the returned function is called.
func recordStalls(t *testing.T) func() stalls {
	const tick, shortest = 10 * time.Millisecond, 100 * time.Millisecond
	var found stalls
	var recorder sync.WaitGroup
	stopped := make(chan struct{})
	last := time.Now()
	recorder.Go(func() {
		for running := true; running; {
			select {
			case <-stopped:
				running = false
			case <-time.After(tick):
			}
			now := time.Now()
			if now.Sub(last) >= shortest {
				found = append(found, span{last, now})
			}
			last = now
		}
	})
	stop := sync.OnceValue(func() stalls {
		close(stopped)
		recorder.Wait()
		return found
	})
	t.Cleanup(func() { stop() })
	return stop
}

// within is how much of the period was lost to stalls.
func (s stalls) within(period span) time.Duration {
	var total time.Duration
	for _, stall := range s {
		total += max(stall.overlap(period), 0)
	}
	return total
}
