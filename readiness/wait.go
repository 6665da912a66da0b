package readiness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// WaitForRuntime returns nil as soon as the runtime at endpoint is ready. It returns an [*Error] when
// ctx ends, or earlier for a fault that waiting cannot fix.
func WaitForRuntime(ctx context.Context, endpoint string, opts ...Option) error {
	waiters, err := prepare([]string{endpoint}, opts, false)
	if err != nil {
		return err
	}
	defer waiters[0].close()
	return orNil(waiters[0].run(ctx))
}

// Check makes one attempt of at most 10 s, for reconcilers that must not block. The error is nil only
// if the runtime is ready; the Status is filled in either way. It rejects [WithStableFor].
func Check(ctx context.Context, endpoint string, opts ...Option) (Status, error) {
	waiters, err := prepare([]string{endpoint}, opts, true)
	if err != nil {
		return err.Status, err
	}
	defer waiters[0].close()
	err = waiters[0].run(ctx)
	return waiters[0].status, orNil(err)
}

// WaitForAll waits for all the endpoints together, and returns a Status for each, in order, on failure too.
//
// It validates every endpoint before it dials any. Once ready, an endpoint stays counted. Giving up on
// one ends the rest and is the error returned; when ctx ends, the error names all that are not ready.
func WaitForAll(ctx context.Context, endpoints []string, opts ...Option) ([]Status, error) {
	waiters, err := prepare(endpoints, opts, false)
	if err == nil {
		err = runAll(ctx, waiters)
	}
	statuses := make([]Status, len(waiters))
	for i, w := range waiters {
		statuses[i] = w.status
	}
	return statuses, orNil(err)
}

func runAll(ctx context.Context, waiters []*waiter) *Error {
	shared, giveUp := context.WithCancel(ctx)
	defer giveUp()
	failures := make([]*Error, len(waiters))
	var first *Error
	var once sync.Once
	var group sync.WaitGroup
	for i, w := range waiters {
		group.Go(func() {
			defer w.close()
			if failures[i] = w.run(shared); failures[i] != nil && w.gaveUp {
				once.Do(func() { first = failures[i] })
				giveUp()
			}
		})
	}
	group.Wait()
	failures = slices.DeleteFunc(failures, func(e *Error) bool { return e == nil })
	if first != nil || len(failures) == 0 {
		return first
	}
	for _, other := range failures[1:] {
		failures[0].others = append(failures[0].others, other.Status)
		failures[0].causes = append(failures[0].causes, other.causes...)
	}
	return failures[0]
}

// prepare returns a waiter for each endpoint, and the first thing that is wrong. It dials nothing.
func prepare(endpoints []string, opts []Option, once bool) ([]*waiter, *Error) {
	o, err := newOptions(opts)
	if err == nil && once && o.stableFor > 0 {
		err = errors.New("a single attempt cannot show that a runtime is stable")
	}
	if err == nil && o.tls != nil && !slices.ContainsFunc(endpoints, endpoint.MayUseTLS) {
		err = errors.New("TLS is set, but no endpoint is reached over TCP")
	}
	call := newCall(o, once)
	waiters := make([]*waiter, len(endpoints))
	var first *Error
	for i, spelled := range endpoints {
		var invalid *fault.Error
		if waiters[i], invalid = call.newWaiter(spelled, err); invalid != nil {
			first = cmp.Or(first, waiters[i].failure())
		}
	}
	if len(endpoints) == 0 {
		w := &waiter{call: call, target: &target{}}
		w.adopt(observation{fault: fault.Newf(fault.BadEndpoint, "no endpoint is given")})
		first = w.failure()
	}
	return waiters, first
}

// orNil keeps a nil *Error from becoming an error that is not nil.
func orNil(err *Error) error {
	if err == nil {
		return nil
	}
	return err
}
