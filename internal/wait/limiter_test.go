package wait

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// crowd has count endpoints take a turn each and do the given work.
// It returns the most that were at work at once, and how long all took.
func crowd(count int, cost Cost, limiterOf func() *Limiter, work func()) (most int, took time.Duration) {
	var mu sync.Mutex
	var attempts sync.WaitGroup
	working := 0
	change := func(by int) {
		mu.Lock()
		defer mu.Unlock()
		working += by
		most = max(most, working)
	}
	began := time.Now()
	for range count {
		attempts.Go(func() {
			var t turn
			defer t.end()
			limiterOf().take(context.Background(), &t, cost, false)
			change(1)
			work()
			change(-1)
			t.probed(false)
		})
	}
	attempts.Wait()
	return most, time.Since(began)
}

func oneCall(endpoints int) func() *Limiter {
	return sync.OnceValue(func() *Limiter { return limiterFor(endpoints, math.MaxInt32) })
}

func TestABusyMachineStartsNoMoreAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// With one slow core, each attempt takes far longer than its Startup.
		core := make(chan struct{}, 1)
		most, _ := crowd(2000, DialCost, oneCall(2000), func() {
			core <- struct{}{}
			time.Sleep(10 * time.Millisecond)
			<-core
		})
		if most > maxStarts {
			t.Errorf("%d attempts ran at once, want at most %d", most, maxStarts)
		}
	})
}

func TestAStarvedProcessDoesNotTakeItsAttemptsForHung(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The test runs the checks, since a fake clock's timers are never late.
		l := &lane{size: 1, patience: time.Second, checking: true}
		first, second := l.join(nil), l.join(nil)
		third := l.join(nil)
		defer second.leave(false)
		time.Sleep(l.patience)
		for range stallChecks {
			l.checkStall(true)
		}
		if len(l.queue) != 2 {
			t.Errorf("late checks left %d attempts in the queue, want 2", len(l.queue))
		}
		for range stallChecks {
			l.checkStall(false)
		}
		l.checkStall(true)
		first.leave(true)
		if len(l.queue) != 1 || l.queue[0] != third {
			t.Errorf("%d attempts are in the queue, want only the third", len(l.queue))
		}
	})
}

func TestSlowServersAreWaitedForSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 2000
		_, took := crowd(count, DialCost, oneCall(count), func() { time.Sleep(time.Second) })
		if want := count/maxStarts*DialCost.Startup + 2*time.Second; took > want {
			t.Errorf("%d servers that answer after a second took %s, want at most %s", count, took, want)
		}
	})
}

func TestACallersDialerKeepsItsTurnUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cost := DialCost
		cost.Dialing = func() bool { return true }
		if most, _ := crowd(200, cost, oneCall(200), func() { time.Sleep(time.Second) }); most != maxStarts {
			t.Errorf("%d dials ran at once, want %d", most, maxStarts)
		}
	})
}

func TestTheBoundHoldsAcrossCalls(t *testing.T) {
	// No attempt is overdue in this test, however slow the machine.
	cost := Cost{Files: 1, Startup: time.Hour}
	ownCall := func() *Limiter { return NewLimiter([]Cost{cost}) }
	if most, _ := crowd(200, cost, ownCall, func() { time.Sleep(5 * time.Millisecond) }); most > maxStarts {
		t.Errorf("200 calls ran %d attempts at once, want at most %d", most, maxStarts)
	}
}

func TestAnEndpointThatStopsQueueingTakesNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &lane{size: 1, patience: time.Hour}
		holder, gone, next := l.join(nil), l.join(nil), l.join(nil)
		gone.leave(false)
		holder.leave(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if !next.await(ctx) {
			t.Error("the slot went to an endpoint that had left")
		}
	})
}

func TestOnlyAQueueIsABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := limiterFor(1, math.MaxInt32)
		for joined := 1; joined <= maxStarts+1; joined++ {
			defer limiter.process.lane(DialCost.Startup, false).join(nil).leave(false)
			if got := limiter.Backlogged(DialCost); got != (joined > maxStarts) {
				t.Errorf("with %d attempts, Backlogged is %t", joined, got)
			}
		}
	})
}
