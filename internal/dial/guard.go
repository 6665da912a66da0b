package dial

import (
	"context"
	"time"
)

// patience is how long work on a file system may take before it is left to go on alone.
const patience = 250 * time.Millisecond

// Guard calls functions that may never return, such as a caller's own or a system call on a mount
// whose server has gone. The caller returns on time, and at most one call is outstanding.
type Guard[T any] struct{ busy chan struct{} }

// NewGuard returns a Guard with no call outstanding.
func NewGuard[T any]() Guard[T] { return Guard[T]{busy: make(chan struct{}, 1)} }

// Call returns what call does, or ctx's error if that comes first. A success that comes too late goes to discard.
func (g Guard[T]) Call(ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type result struct {
		value T
		err   error
	}
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	select {
	case g.busy <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	results := make(chan result)
	go func() {
		defer func() { <-g.busy }()
		value, err := call()
		select {
		case results <- result{value, err}:
		case <-ctx.Done():
			if err == nil {
				discard(value)
			}
		}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Briefly is [Guard.Call] for a result that the caller can do without. That is the zero value if it does not come soon.
func (g Guard[T]) Briefly(call func() T) T {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	value, _ := g.Call(ctx, func() (T, error) { return call(), nil }, func(T) {})
	return value
}

// Briefly is [Guard.Briefly] for work that is done once, and has no result.
func Briefly(work func()) {
	NewGuard[bool]().Briefly(func() bool {
		work()
		return true
	})
}

// Await is [Guard.Call] for a call that is made once, and whose result needs no closing.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	return NewGuard[T]().Call(ctx, call, func(T) {})
}

// Expired reports whether ctx has ended. A dial or a caller's function can act on the deadline a moment
// before ctx does, so this waits for ctx to catch up: its error and its cause can be relied on afterwards.
func Expired(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline && !time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
	return ctx.Err() != nil
}
