package wait

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"

	"github.com/runtimewait/runtimewait/internal/target"
)

// panicRelay carries a panic in a caller's function, which runs in a goroutine of ours, to the caller's goroutine.
// It does the same for the runtime.Goexit of a t.Fatal.
type panicRelay struct {
	mu sync.Mutex
	// stop ends the call. It is nil while there is none.
	stop func()
	// again repeats the first panic or exit.
	again func()
}

var errPanicked = errors.New("the caller's function panicked")

// guard returns o with the caller's functions wrapped.
func (r *panicRelay) guard(o target.Options) target.Options {
	if dial := o.Dialer; dial != nil {
		o.Dialer = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			r.call(&err, func() { conn, err = dial(ctx, network, address) })
			return conn, err
		}
	}
	if exec := o.Exec; exec != nil {
		o.Exec = func(ctx context.Context, argv []string, stdout, stderr io.Writer) (err error) {
			r.call(&err, func() { err = exec(ctx, argv, stdout, stderr) })
			return err
		}
	}
	if client := o.DockerClient; client != nil {
		o.DockerClient = &target.DockerClient{Host: client.Host, Dial: func(ctx context.Context) (conn net.Conn, err error) {
			r.call(&err, func() { conn, err = client.Dial(ctx) })
			return conn, err
		}}
	}
	return o
}

// call runs f, and sets *err if it panics.
func (r *panicRelay) call(err *error, f func()) {
	returned := false
	defer func() {
		if returned {
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.stop == nil && r.again == nil {
			return // the call has returned and the caller would never learn of it, so the panic takes its course here
		}
		again := runtime.Goexit
		if value := recover(); value != nil {
			again = func() { panic(value) }
		}
		// A function that panics for one endpoint often does for the others, even after the first has been raised.
		if *err = errPanicked; r.again == nil {
			r.again = again
			r.stop()
		}
	}()
	f()
	returned = true
}

func (r *panicRelay) open(stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stop = stop
}

// raise is for the end of the call, in the caller's goroutine.
func (r *panicRelay) raise() {
	r.mu.Lock()
	again := r.again
	r.stop = nil
	r.mu.Unlock()
	if again != nil {
		again()
	}
}
