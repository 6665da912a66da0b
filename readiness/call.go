package readiness

import (
	"context"
	"sync"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// maxInFlight bounds each of a call's two lanes of attempts, and its commands that stay on nodes.
const maxInFlight = 32

// call is what the endpoints of one call share.
type call struct {
	options
	once bool
	// An endpoint whose last attempt timed out takes the slow lane, so that hung hosts do not delay the rest.
	fastLane, slowLane chan struct{}
	bridgeSeats        chan struct{}
	liveSockets        func() []endpoint.Endpoint
	reporting          sync.Mutex
}

func newCall(o options, once bool) *call {
	c := &call{
		options: o, once: once,
		fastLane: make(chan struct{}, maxInFlight), slowLane: make(chan struct{}, maxInFlight),
		liveSockets: sync.OnceValue(discover.LiveSockets),
	}
	if !once {
		c.bridgeSeats = make(chan struct{}, maxInFlight)
	}
	return c
}

// enter waits for room for an attempt. It returns nil if ctx ends first.
func (c *call) enter(ctx context.Context, slow bool) (leave func()) {
	lane := c.fastLane
	if slow {
		lane = c.slowLane
	}
	if ctx.Err() != nil {
		return nil
	}
	select {
	case lane <- struct{}{}:
		return func() { <-lane }
	case <-ctx.Done():
		return nil
	}
}

func (c *call) report(status Status) {
	if c.progress != nil {
		c.reporting.Lock()
		defer c.reporting.Unlock()
		c.progress(status)
	}
}
