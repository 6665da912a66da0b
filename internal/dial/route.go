// Package dial opens connections to runtimes, and says exactly why when it cannot.
package dial

import (
	"context"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Protocol is what a connection will carry. TLS and proxies have to know.
type Protocol int

// The protocols.
const (
	HTTP1  Protocol = iota // requests, which a proxy may forward one by one
	GRPC                   // HTTP/2
	Stream                 // HTTP/1 that may turn into a raw stream
)

// Outcome is what connecting to one address gave: a connection or a refusal.
type Outcome struct {
	Address string
	Conn    *Conn
	Refusal *fault.Error
	// Instance is [Conn.Instance], also for a socket on this machine that nothing listens on.
	Instance string
}

// Route is a way to the sockets of one machine.
type Route interface {
	// Connect tries addresses in order until one accepts, and returns an outcome for each that it tried.
	// An error means that the machine was not reached.
	Connect(ctx context.Context, addresses []string, protocol Protocol) ([]Outcome, error)
}

// One connects to a single address.
func One(ctx context.Context, route Route, address string, protocol Protocol) (*Conn, error) {
	outcomes, err := route.Connect(ctx, []string{address}, protocol)
	if err != nil {
		return nil, err
	}
	if refusal := outcomes[0].Refusal; refusal != nil {
		return nil, refusal
	}
	return outcomes[0].Conn, nil
}

// inTurn is Connect for a route that tries one address at a time.
func inTurn(addresses []string, connect func(address string) Outcome) []Outcome {
	outcomes := make([]Outcome, 0, len(addresses))
	for _, address := range addresses {
		outcome := connect(address)
		outcome.Address = address
		outcomes = append(outcomes, outcome)
		if outcome.Refusal == nil {
			break
		}
	}
	return outcomes
}
