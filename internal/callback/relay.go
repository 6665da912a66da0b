// Package callback calls a caller's functions in goroutines of ours, and carries a panic in one to the caller's goroutine.
package callback

import (
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
)

// Relay serves one call. It also carries the runtime.Goexit of a t.Fatal.
type Relay struct {
	mu sync.Mutex
	// stop ends the call. It is nil before the call and after it.
	stop func()
	// repeat does the first panic or exit again.
	repeat func()
}

var errPanicked = errors.New("the caller's function panicked")

// Open begins the call. stop is how a panic ends it.
func (r *Relay) Open(stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop = stop
}

// Do returns f's error, or one of its own if f panics.
func (r *Relay) Do(f func() error) (err error) {
	returned := false
	defer func() {
		if returned {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.stop == nil && r.repeat == nil {
			return // the call has returned and the caller would never learn of the panic, so it takes its course here
		}
		value := recover()
		err = errPanicked
		// A function that panics for one endpoint often does for the others. Only the first counts.
		if r.repeat == nil {
			r.repeat = repeater(value, debug.Stack())
			r.stop()
		}
	}()
	err = f()
	returned = true
	return err
}

// repeater returns a function that panics with value, or exits its goroutine if value is nil.
func repeater(value any, stack []byte) func() {
	if value == nil {
		return runtime.Goexit
	}
	if failure, ok := value.(runtime.Error); ok {
		return func() { panic(runtimeError{failure, stack}) }
	}
	// A crash prints both panics, and recover returns the later. So the stack shows, and the value stays the caller's own.
	return func() {
		defer func() { panic(value) }()
		panic("a function that was passed to runtimewait panicked in " + string(stack))
	}
}

// runtimeError adds the stack to an error such as a nil dereference, which says nothing without one.
type runtimeError struct {
	cause runtime.Error
	stack []byte
}

func (e runtimeError) Error() string { return e.cause.Error() + ", first in " + string(e.stack) }
func (e runtimeError) Unwrap() error { return e.cause }
func (runtimeError) RuntimeError()   {}

// Close ends the call, and repeats its first panic. It is for the caller's goroutine.
func (r *Relay) Close() {
	r.mu.Lock()
	repeat := r.repeat
	r.stop = nil
	r.mu.Unlock()
	if repeat != nil {
		repeat()
	}
}
