// Package dial opens connections to runtimes, and says exactly why when it cannot.
package dial

import (
	"context"
	"net"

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

// Route is a way to the sockets of one machine.
type Route interface {
	// Connect connects to the first of addresses that accepts. It returns a refusal for each address
	// before that one, or for all of them and no connection. An error means that the machine was not reached.
	Connect(ctx context.Context, addresses []string, protocol Protocol) (net.Conn, []*fault.Error, error)
	// Close frees what the route holds between connections.
	Close()
}

// One connects to a single address.
func One(ctx context.Context, route Route, address string, protocol Protocol) (net.Conn, error) {
	conn, refusals, err := route.Connect(ctx, []string{address}, protocol)
	if err == nil && conn == nil {
		return nil, refusals[0]
	}
	return conn, err
}

// inTurn is Connect for a route that tries one address at a time.
func inTurn(addresses []string, connect func(address string) (net.Conn, *fault.Error)) (net.Conn, []*fault.Error, error) {
	var refusals []*fault.Error
	for _, address := range addresses {
		conn, refusal := connect(address)
		if refusal == nil {
			return conn, refusals, nil
		}
		refusals = append(refusals, refusal)
	}
	return nil, refusals, nil
}
