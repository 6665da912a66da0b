package readiness

import (
	"cmp"
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// waiter waits for one endpoint.
type waiter struct {
	*call
	target    *target
	pacer     *pacer
	stability stability
	timeout   time.Duration // of the next attempt
	slow      bool          // the last attempt timed out
	asksMore  bool          // a ready runtime's session stays open until close

	started     time.Time
	last        observation
	status      Status
	reasonSince time.Time
	gaveUp      bool
}

// run is the one retry loop.
//
//   - It returns nil only straight after an attempt that found the runtime ready.
//   - It dials nothing once ctx is done, and an attempt that ctx cuts short keeps the cause before it.
//   - Each attempt has a fresh connection and a timeout of its own, which is never taken for ctx's.
func (w *waiter) run(ctx context.Context) *Error {
	w.started = time.Now()
	for {
		leave := w.enter(ctx, w.slow)
		if leave == nil {
			return w.failure(ctx.Err(), context.Cause(ctx))
		}
		seen := w.attempt(ctx)
		leave()
		if !seen.ready() && ctx.Err() != nil {
			w.recordCutShort(seen)
			return w.failure(ctx.Err(), context.Cause(ctx))
		}
		w.record(seen)
		if seen.ready() {
			return nil
		}
		graceLeft := w.graceLeft()
		if w.gaveUp = w.once || graceLeft <= 0; w.gaveUp {
			return w.failure()
		}
		w.target.watch()
		w.pacer.sleep(ctx, seen.fault.Kind, min(graceLeft, w.stability.nextLook()))
	}
}

func (w *waiter) attempt(ctx context.Context) observation {
	w.status.Attempts++
	began := time.Now()
	seen := w.limited(ctx, func(ctx context.Context) observation { return w.target.probe(ctx, w.timeout) })
	w.slow = !seen.ready() && (time.Since(began) >= w.timeout || seen.fault.Kind == fault.Silent && time.Since(began) > w.timeout/2)
	if w.slow {
		w.timeout = cmp.Or(w.attemptTimeout, min(2*w.timeout, lastAttemptTimeout))
	}
	if w.stableFor > 0 {
		seen = w.limited(ctx, func(ctx context.Context) observation { return w.stability.judge(ctx, began, seen) })
	}
	if !w.asksMore {
		seen.closeSession() // while it still counts as in flight
	}
	return seen
}

// limited gives one question the attempt's timeout.
func (w *waiter) limited(parent context.Context, ask func(context.Context) observation) observation {
	// No deadline is passed down: gRPC and net would act on it a moment before the context does.
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	defer context.AfterFunc(parent, cancel)()
	defer time.AfterFunc(w.timeout, cancel).Stop()
	return ask(ctx)
}

// graceLeft is how much longer the present reason may hold.
func (w *waiter) graceLeft() time.Duration {
	if !w.failFast || !w.status.Reason.needsPerson() {
		return forever
	}
	return w.grace - time.Since(w.reasonSince)
}

func (w *waiter) close() {
	w.stability.reset()
	if w.asksMore {
		w.last.closeSession()
	}
	w.target.close()
}
