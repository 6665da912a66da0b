package sockets

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// Connection is an open connection in one protocol.
type Connection interface {
	// Probe may be called again for as long as a runtime answers.
	Probe(ctx context.Context) probe.Result
	// Broken reports whether the daemon is known to have gone, without a request.
	Broken() bool
	Close()
}

// Opener takes conn over, and speaks one protocol on it.
type Opener func(config *Config, address string, conn *dial.Conn) (Connection, error)

// connections probes runtimes over a route. It keeps each connection on which one has answered,
// because the end of that connection is how a restart shows between two good probes.
type connections struct {
	config *Config
	kept   map[string]Connection // by address
}

func (c *connections) ProbeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]probe.Result, error) {
	hungUp := false
	if c.isKept(sockets[0]) {
		found(sockets[0])
		result := c.probeAgain(ctx, sockets[0].Address())
		if result.Answered() || ctx.Err() != nil {
			return []probe.Result{result}, nil
		}
		// A command also ends when its link does, so on a node only the socket's instance shows a restart.
		hungUp = !c.config.ThroughCommands
	}
	// A socket with a kept connection is not dialed. The next call begins with it.
	if next := slices.IndexFunc(sockets, c.isKept); next > 0 {
		sockets = sockets[:next]
	}
	results, err := c.connectAndProbe(ctx, sockets, found)
	if err != nil {
		return nil, err
	}
	results[0].AfterHangUp = hungUp
	return results, nil
}

func (c *connections) isKept(s runtimes.Socket) bool { return c.kept[s.Address()] != nil }

func (c *connections) connectAndProbe(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]probe.Result, error) {
	began := time.Now()
	outcomes, err := c.config.Route.Connect(ctx, runtimes.Addresses(sockets), c.firstProtocol(sockets[0]))
	if err != nil {
		return nil, err
	}
	connecting := time.Since(began)
	results := make([]probe.Result, len(outcomes))
	for i, outcome := range outcomes {
		if outcome.Conn == nil {
			results[i].Fault = outcome.Refusal
			results[i].Instance = outcome.Instance
			continue
		}
		found(sockets[i])
		detected := c.detect(ctx, sockets[i], outcome.Conn, connecting)
		if detected.conn != nil {
			c.keep(outcome.Address, detected.conn)
		} else if detected.result.Fault.Kind == fault.Silent && connecting > time.Since(began)/2 {
			return nil, fault.Newf(fault.SlowLink, "connecting took most of the attempt's time, and left too little for an answer")
		}
		results[i] = detected.result.Requiring(c.config.API)
		results[i].Instance = cmp.Or(results[i].Instance, outcome.Conn.Instance)
	}
	return results, nil
}

func (c *connections) keep(address string, conn Connection) {
	if c.kept == nil {
		c.kept = map[string]Connection{}
	}
	c.kept[address] = conn
}

// probeAgain drops the kept connection unless a runtime answers on it.
func (c *connections) probeAgain(ctx context.Context, address string) probe.Result {
	kept := c.kept[address]
	var result probe.Result
	if !kept.Broken() {
		result = kept.Probe(ctx)
	}
	if result.Answered() && !kept.Broken() {
		result.Unbroken = true
		return result.Requiring(c.config.API)
	}
	delete(c.kept, address)
	kept.Close()
	if result.Answered() || result.Fault == nil { // it broke after the answer, or before the request
		return probe.Result{}.Failed(fault.HungUp, "the server closed the connection")
	}
	return result
}

func (c *connections) Reset() {
	for _, kept := range c.kept {
		kept.Close()
	}
	c.kept = nil
}
