package readiness

import (
	"context"
	"sync"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// maxQueued is how many of a call's waiters may be queueing for their first attempt. The rest get their goroutines
// later, since thousands of idle stacks take memory and slow down every garbage collection.
const maxQueued = 128

// runAll runs the waiters side by side. It calls report in this goroutine, and the waiter stands still meanwhile.
// stop has to end the waiters.
func runAll(waiters []*waiter, run, report func(*waiter), stop func()) {
	if len(waiters) == 1 {
		waiters[0].report = report
		waiters[0].begun = func() {}
		run(waiters[0])
		return
	}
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
	wait.Target
	begun func()
}

func (t announcing) Probe(ctx context.Context) probe.Result {
	t.begun()
	return t.Target.Probe(ctx)
}
