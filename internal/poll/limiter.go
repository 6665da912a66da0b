package poll

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/target"
)

const (
	maxStarts = 32
	// An attempt counts as starting for this long. After that it is waiting on an open connection, and holds nobody back.
	dialLease, loginLease = 50 * time.Millisecond, 500 * time.Millisecond
	// spareDescriptors are left for the rest of the process.
	spareDescriptors = 32
	// maxLocalDiagnoses is how many of this machine's sockets one call diagnoses. Each takes a shell, again and again.
	maxLocalDiagnoses = 16
)

// Limiter bounds the dials and process starts that the endpoints of one call have in flight.
type Limiter struct {
	endpoints int
	// An endpoint whose last attempt timed out takes a slot in slow, so that hung hosts do not delay the rest.
	fast, slow chan struct{}
	// scarce says that the process may not open enough files to keep a connection to each endpoint.
	// A slot is then held for a whole attempt, and connections are closed after it.
	scarce bool
	// diagnosed counts the local sockets that have needed a diagnosis.
	diagnosed atomic.Int32
}

// NewLimiter returns the limiter for a call's targets.
func NewLimiter(targets []*target.Target) *Limiter { return newLimiter(targets, maxOpenFiles()) }

func newLimiter(targets []*target.Target, openFiles int) *Limiter {
	needed, most := 0, 1
	for _, t := range targets {
		needed, most = needed+descriptors(t), max(most, descriptors(t))
	}
	l, slots := &Limiter{endpoints: len(targets)}, maxStarts
	if l.scarce = len(targets) > 1 && needed > openFiles-spareDescriptors; l.scarce {
		slots = max((openFiles-spareDescriptors)/most/2, 1)
	}
	l.fast, l.slow = make(chan struct{}, slots), make(chan struct{}, slots)
	return l
}

// descriptors is how many files a target may have open at once. An ssh process takes five, and a login has up to three and a watchdog.
func descriptors(t *target.Target) int {
	switch {
	case t.Logins:
		return 20
	case t.Node != nil && !t.Local:
		return 4
	}
	return 2
}

func (l *Limiter) shared() bool { return l.endpoints > 1 }

// forDiagnosis returns t's node. That runs nothing if it is this machine, and too many other sockets have needed it first.
func (l *Limiter) forDiagnosis(t *target.Target) node.Node {
	if !t.Local || t.Node == nil || l.endpoints <= maxLocalDiagnoses {
		return t.Node
	}
	admitted := sync.OnceValue(func() bool { return l.diagnosed.Add(1) <= maxLocalDiagnoses })
	return node.Remote(func(ctx context.Context, argv ...string) (node.Output, error) {
		if !admitted() {
			return node.Output{}, nil
		}
		return t.Node.Run(ctx, argv...)
	})
}

// acquire waits for a slot, and returns the function that gives it back. That is nil if ctx ends first.
func (l *Limiter) acquire(ctx context.Context, t *target.Target, timedOut bool) (release func()) {
	slots := l.fast
	if timedOut {
		slots = l.slow
	}
	if ctx.Err() != nil {
		return nil
	}
	if l.endpoints <= cap(slots) {
		return func() {}
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	free := sync.OnceFunc(func() { <-slots })
	if l.scarce {
		return free
	}
	lease, done := dialLease, make(chan struct{})
	if t.Logins {
		lease = loginLease
	}
	timer := time.AfterFunc(lease, func() {
		for t.Dialing() {
			select {
			case <-done:
				return
			case <-time.After(lease):
			}
		}
		free()
	})
	return func() {
		timer.Stop()
		close(done)
		free()
	}
}
