package call

import (
	"context"
	"sync"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// maxQueued is how many of a call's waiters may be queueing for their first attempt. The rest get their goroutines
// later, since thousands of idle stacks take memory and slow down every garbage collection.
const maxQueued = 128

// runSideBySide runs each waiter in a goroutine. It calls report in this goroutine, and the waiter stands still meanwhile.
// stop has to end the waiters.
func runSideBySide(waiters []*waiter, run, report func(*waiter), stop func()) {
	changes := make(chan *waiter)
	reported := make(chan struct{})
	abandoned := make(chan struct{})
	send := func(w *waiter) {
		select {
		case changes <- w:
			select {
			case <-reported:
			case <-abandoned:
			}
		case <-abandoned:
		}
	}
	var starter sync.WaitGroup
	starter.Go(func() {
		defer close(changes)
		var running sync.WaitGroup
		queued := make(chan struct{}, maxQueued)
		for _, w := range waiters {
			queued <- struct{}{}
			w.report = send
			w.begun = sync.OnceFunc(func() { <-queued })
			running.Go(func() {
				defer w.begun() // the call may have ended before its first attempt
				run(w)
			})
		}
		running.Wait()
	})
	defer func() { // report may panic, or end the goroutine as t.Fatal does
		stop()
		close(abandoned)
		starter.Wait()
	}()
	for w := range changes {
		report(w)
		reported <- struct{}{}
	}
}

// announcing is a target that tells when an attempt begins.
type announcing struct {
	*target.Target
	begun func()
}

func (t announcing) Probe(ctx context.Context) probe.Result {
	t.begun()
	return t.Target.Probe(ctx)
}

func newLimiter(waiters []*waiter) *wait.Limiter {
	costs := make([]wait.Cost, len(waiters))
	for i, w := range waiters {
		costs[i] = w.target.Cost()
	}
	return wait.NewLimiter(costs)
}

// isQueueing reports whether a socket of a large call may be ready, and only queueing for its attempt.
func (c *call) isQueueing() bool {
	return len(c.waiters) > maxQueued && c.config.Loop.Limiter.Backlogged()
}
