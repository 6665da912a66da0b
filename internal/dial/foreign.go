package dial

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/fault"
)

// Func is a caller's way to open a connection.
type Func func(ctx context.Context, network, address string) (net.Conn, error)

// Foreign is the route through a caller's function, which may ignore its context
// and return connections that refuse deadlines.
type Foreign struct {
	network string
	dial    Func
	relay   *callback.Relay
	guard   Guard[net.Conn]
}

// NewForeign returns a route that calls dial with the given network. A panic in dial goes to relay.
func NewForeign(network string, relay *callback.Relay, dial Func) *Foreign {
	return &Foreign{network: network, dial: dial, relay: relay, guard: NewGuard[net.Conn]()}
}

// Connect implements [Route].
func (f *Foreign) Connect(ctx context.Context, addresses []string, _ Protocol) ([]Outcome, error) {
	timedOut := false
	outcomes := inTurn(addresses, func(address string) Outcome {
		conn, err := f.guard.Call(ctx,
			func() (net.Conn, error) { return f.call(ctx, address) },
			func(late net.Conn) {
				if late != nil {
					late.Close()
				}
			})
		if err == nil && conn == nil {
			err = errors.New("the dialer returned no connection and no error")
		}
		timedOut = err != nil && Expired(ctx)
		if err != nil {
			return Outcome{Refusal: f.explain(err, address)}
		}
		return Outcome{Conn: &Conn{Conn: adoptForeign(conn)}}
	})
	if timedOut {
		return nil, fault.Newf(fault.Silent, "the caller's dialer did not connect in time")
	}
	return outcomes, nil
}

func (f *Foreign) call(ctx context.Context, address string) (conn net.Conn, err error) {
	err = f.relay.Do(func() (err error) {
		conn, err = f.dial(ctx, f.network, address)
		return err
	})
	return conn, err
}

// Dialing reports whether a call of the caller's function is outstanding.
func (f *Foreign) Dialing() bool { return len(f.guard.busy) > 0 }

func (f *Foreign) explain(err error, address string) *fault.Error {
	refusal := explain(err, f.network, address)
	// A name server's refusal is not the runtime's.
	if refusal.Kind != fault.Unreachable || errors.As(err, new(*net.DNSError)) {
		return refusal
	}
	if f.network == "tcp" {
		if strings.Contains(strings.ToLower(err.Error()), "connection refused") {
			refusal.Kind = fault.PortRefused
		}
		return refusal
	}
	// A text that names another address is about the way there, not about the socket.
	if found := RefusalIn(err.Error(), address); found != nil && !strings.Contains(err.Error(), "dial tcp") {
		return causedBy(err, found)
	}
	return refusal
}
