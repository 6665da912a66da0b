package testpod

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

const (
	// Pings go alongside a slow request. They tell a silent connection from a slow pull, and keep a node's bridge from going idle.
	firstPingPause   = time.Second
	longestPingPause = 4 * time.Second
	// leastPingTimeout is how long a ping may take on a quick connection.
	leastPingTimeout = 5 * time.Second

	// reconnectFor is how long a daemon that has gone is waited for. After that the wait's own loop takes over.
	reconnectFor   = 5 * time.Second
	reconnectPause = 200 * time.Millisecond
	// maxSends is how often one request is sent.
	maxSends = 3
)

var errSilent = fault.Newf(fault.Silent, "the connection went silent")

// client carries a pod's requests to one daemon, and reconnects when the connection is lost.
type client struct {
	prober  probe.Prober
	address string
	// latest is the latest probe's result. runtime is its session, or nil if the daemon is out of reach.
	latest  probe.Result
	runtime criprobe.Client
	// broken says that the connection was lost or the daemon restarted.
	broken bool
	// pingTimeout is how long a ping may take.
	pingTimeout time.Duration
}

// request is one call to a runtime.
type request func(context.Context, criprobe.Client) error

// newClient takes the result of a daemon that serves CRI, and how long its probe took.
func newClient(prober probe.Prober, daemon probe.Result, took time.Duration) *client {
	return &client{
		prober:      prober,
		address:     daemon.Socket.Address(),
		latest:      daemon,
		runtime:     runtimeOf(daemon),
		pingTimeout: leastPingTimeout + 2*took,
	}
}

// ask sends a request that is safe to repeat. If it gets no answer, it reconnects and sends it again.
func (c *client) ask(ctx context.Context, r request) error {
	for sends := 1; ; sends++ {
		err := c.send(ctx, r)
		if !isUnanswered(err) || hasEnded(ctx) || sends == maxSends {
			return err
		}
		c.reconnect(ctx)
	}
}

// send sends a request once. If the connection falls silent meanwhile, it closes the connection.
func (c *client) send(ctx context.Context, r request) error {
	if c.runtime == nil {
		return fault.Newf(fault.HungUp, "the connection was lost")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var pinger sync.WaitGroup
	pinger.Go(func() {
		if c.fallsSilent(ctx) {
			cancel(errSilent)
		}
	})
	err := r(ctx, c.runtime)
	cancel(nil)
	pinger.Wait()
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		c.prober.Reset()
		c.broken = true
		c.pingTimeout *= 2 // the daemon may only be slow
		return errSilent
	}
	return err
}

// fallsSilent pings until one ping gets no answer, or ctx ends.
func (c *client) fallsSilent(ctx context.Context) bool {
	for pause := firstPingPause; sleep(ctx, pause); pause = min(2*pause, longestPingPause) {
		began := time.Now()
		limited, cancel := probe.WithLimit(ctx, c.pingTimeout)
		c.runtime.Ping(limited)
		cancel()
		if time.Since(began) >= c.pingTimeout {
			return true
		}
	}
	return false
}

// reconnect probes until the daemon answers again. A connection that still works is kept.
// It does nothing if an earlier call has given up.
func (c *client) reconnect(ctx context.Context) {
	if c.runtime == nil {
		return
	}
	began := time.Now()
	for {
		c.probe(ctx)
		// A refused login must not be repeated at this pace, or sshd would ban this client.
		permanent := c.latest.Fault != nil && c.latest.Fault.Kind.Permanent()
		if c.runtime != nil || permanent || time.Since(began) >= reconnectFor {
			return
		}
		if !sleep(ctx, reconnectPause) {
			return
		}
	}
}

// probe asks the daemon for its status, which also shows whether it is the same one on the same connection.
func (c *client) probe(ctx context.Context) {
	result := c.prober.Probe(ctx)
	if !result.Unbroken || !isSameRun(c.latest, result) {
		c.broken = true
	}
	c.latest = result
	c.runtime = nil
	if result.Socket.Address() == c.address { // discovery may have found another daemon
		c.runtime = runtimeOf(result)
	}
}

// runtimeOf returns nil unless the daemon serves CRI. One that reports conditions can remove a pod, though it may not count as ready.
func runtimeOf(result probe.Result) criprobe.Client {
	if !result.Ready() && len(result.Conditions) == 0 {
		return nil
	}
	runtime, _ := result.Session.(criprobe.Client)
	return runtime
}

// isUnanswered reports whether a request failed because the daemon was out of reach or still starting.
func isUnanswered(err error) bool {
	if answer := criprobe.AsServerError(err); answer != nil {
		return answer.Code == codes.Unavailable || strings.Contains(answer.Message, criprobe.NotInitialized)
	}
	return err != nil && !isUnsupported(err) && !fault.Is(err, fault.NoTool)
}

// isUnsupported reports whether a request is not served, or crictl printed something else than its answer.
func isUnsupported(err error) bool {
	return criprobe.IsWithheld(err) || fault.Is(err, fault.ServerError)
}

// hasEnded also goes by the deadline, on which gRPC acts a moment before the context does.
func hasEnded(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
