package wait

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// crowd has count endpoints make an attempt each, which does the given work.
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
			_, start, _ := limiterOf().admit(context.Background(), cost, false)
			defer start.release()
			change(1)
			work()
			change(-1)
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
		// With one slow core, each attempt takes far longer than dialStartup.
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
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the clock may be too coarse")
	}
	// No real timer keeps to a nanosecond, so every check comes late.
	g := newGate(1, stallChecks*time.Nanosecond)
	always := func() bool { return true }
	g.enter(t.Context(), always)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, entered := g.enter(ctx, always); entered {
		t.Error("late checks let another attempt in")
	}
}

func TestSlowServersAreWaitedForSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 2000
		_, took := crowd(count, DialCost, oneCall(count), func() { time.Sleep(time.Second) })
		if want := count/maxStarts*dialStartup + 2*time.Second; took > want {
			t.Errorf("%d servers that answer after a second took %s, want at most %s", count, took, want)
		}
	})
}

func TestACallersDialerKeepsItsSlotUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cost := DialCost
		cost.Dialing = func() bool { return true }
		limiter := NewLimiter(slices.Repeat([]Cost{cost}, 200))
		if most, _ := crowd(200, cost, func() *Limiter { return limiter }, func() { time.Sleep(time.Second) }); most != maxStarts {
			t.Errorf("%d dials ran at once, want %d", most, maxStarts)
		}
	})
}

// On a fake clock calls share nothing in any case, so this runs on the real one.
func TestCallsShareOnlyTheBoundOnLogins(t *testing.T) {
	one, other := limiterFor(1, math.MaxInt32), limiterFor(1, math.MaxInt32)
	for _, cost := range []Cost{DialCost, {Login: true}} {
		for range maxStarts {
			_, start, _ := one.admit(t.Context(), cost, false)
			defer start.release()
		}
	}
	if dials, logins := len(other.dials.usual.slots), len(other.logins.usual.slots); dials != 0 || logins != maxStarts {
		t.Errorf("another call finds %d slots for dials taken and %d for logins, want 0 and %d", dials, logins, maxStarts)
	}
}

func TestOnlyAQueueIsABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := limiterFor(1, math.MaxInt32)
		for started := 1; started <= maxStarts+1; started++ {
			go limiter.admit(t.Context(), DialCost, false)
			synctest.Wait()
			if got := limiter.Backlogged(); got != (started > maxStarts) {
				t.Errorf("with %d attempts, Backlogged is %t", started, got)
			}
		}
	})
}
