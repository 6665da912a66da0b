package probe

import (
	"context"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// connection is an open connection in one protocol.
type connection interface {
	session
	// probe may be called again for as long as a runtime answers.
	probe(ctx context.Context) Result
	// broken reports whether the daemon is known to have gone, without a request.
	broken() bool
	close()
}

// connections probes runtimes over a route. It keeps each connection on which one has answered.
type connections struct {
	config Config
	kept   map[string]connection
	// protocols remembers the one that each socket answered in, to try it first.
	protocols map[string]dial.Protocol
}

func newConnections(config Config) *connections {
	return &connections{config: config, kept: map[string]connection{}, protocols: map[string]dial.Protocol{}}
}

func (c *connections) probeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]Result, error) {
	hungUp := false
	if address := sockets[0].Address(); c.kept[address] != nil {
		found(sockets[0])
		result := c.probeAgain(ctx, address)
		if result.API != "" || ctx.Err() != nil {
			return []Result{result}, nil
		}
		// The end of a command may be the end of its link. A node's restarts show in the socket's instance.
		hungUp = !c.config.ThroughCommands
	}
	if next := slices.IndexFunc(sockets, func(s runtimes.Socket) bool { return c.kept[s.Address()] != nil }); next > 0 {
		sockets = sockets[:next]
	}

	began := time.Now()
	outcomes, err := c.config.Route.Connect(ctx, runtimes.Addresses(sockets), c.firstProtocol(sockets[0]))
	if err != nil {
		return nil, err
	}
	connecting := time.Since(began)
	results := make([]Result, len(outcomes))
	for i, outcome := range outcomes {
		if results[i].Fault = outcome.Refusal; outcome.Conn == nil {
			continue
		}
		found(sockets[i])
		result, answered := c.detect(ctx, sockets[i], outcome.Conn, connecting)
		if answered != nil {
			c.kept[outcome.Address] = answered
		} else if result.Fault.Kind == fault.Silent && connecting > time.Since(began)/2 {
			return nil, fault.Newf(fault.SlowLink, "connecting took most of the attempt's time, and left too little for an answer")
		}
		results[i] = judgeAPI(result, c.config.API)
	}
	results[0].afterHangUp = hungUp
	return results, nil
}

// probeAgain drops the kept connection unless a runtime answers on it.
func (c *connections) probeAgain(ctx context.Context, address string) Result {
	kept := c.kept[address]
	var result Result
	if !kept.broken() {
		result = kept.probe(ctx)
	}
	if result.API != "" && !kept.broken() {
		result.unbroken = true
		return judgeAPI(result, c.config.API)
	}
	delete(c.kept, address)
	kept.close()
	if result.API != "" || result.Fault == nil { // it broke after the answer, or before the request
		return Result{}.Failed(fault.HungUp, "the server closed the connection")
	}
	return result
}

func (c *connections) close() {
	for _, kept := range c.kept {
		kept.close()
	}
	clear(c.kept)
}

// closeIfReplaced closes conn if its socket is replaced before stop is called, so that a hung daemon does not hide its successor.
func closeIfReplaced(conn *dial.Conn) (stop func()) {
	const interval = 100 * time.Millisecond
	stopped := make(chan struct{})
	timer := time.AfterFunc(interval, func() {
		for !conn.Replaced() {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
			}
		}
		conn.Close()
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}
