package dial

import "context"

// Guard calls functions that may ignore their context: the caller returns on time,
// and at most one call is outstanding.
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
