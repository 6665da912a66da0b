package dial

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// TCP is the route to a host and a port.
type TCP struct {
	TLS   *TLS     // nil for plain TCP
	Proxy *url.URL // nil for none
	Via   Route    // a caller's transport, or nil for this machine's network

	makeGuard sync.Once
	tlsFiles  Guard[*tlsConfig]
}

// Connect implements [Route].
func (t *TCP) Connect(ctx context.Context, addresses []string, protocol Protocol) ([]Outcome, error) {
	return inTurn(addresses, func(address string) Outcome {
		conn, refusal := t.open(ctx, address, protocol)
		return Outcome{Conn: conn, Refusal: refusal}
	}), nil
}

// open connects, and adds TLS if the route has it.
func (t *TCP) open(ctx context.Context, address string, protocol Protocol) (*Conn, *fault.Error) {
	if t.TLS == nil {
		return t.connect(ctx, address, protocol)
	}
	config, failure := t.loadTLS(ctx, address, protocol)
	if failure != nil {
		return nil, failure
	}
	conn, failure := t.connect(ctx, address, Stream)
	if failure != nil {
		return nil, failure
	}
	return config.handshake(ctx, conn)
}

// loadTLS ends with ctx, whatever the file system does.
func (t *TCP) loadTLS(ctx context.Context, address string, protocol Protocol) (*tlsConfig, *fault.Error) {
	t.makeGuard.Do(func() { t.tlsFiles = NewGuard[*tlsConfig]() })
	config, err := t.tlsFiles.Call(ctx, func() (*tlsConfig, error) {
		config, failure := t.TLS.load(address, protocol)
		if failure != nil {
			return nil, failure
		}
		return config, nil
	}, func(*tlsConfig) {})
	var failure *fault.Error
	if err != nil && !errors.As(err, &failure) {
		return nil, fileSystemSilent("the TLS certificates")
	}
	return config, failure
}

func (t *TCP) connect(ctx context.Context, address string, protocol Protocol) (*Conn, *fault.Error) {
	switch {
	case t.Via != nil:
		conn, err := One(ctx, t.Via, address, protocol)
		if err != nil {
			return nil, fault.From(err, fault.Unreachable)
		}
		return conn, nil
	case t.Proxy != nil:
		return connectThrough(ctx, t.Proxy, address, protocol)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, explain(cutShort(ctx, err), "tcp", address)
	}
	return &Conn{Conn: conn}, nil
}

// SpeaksTLS reports whether a server that hangs up on plain requests answers a TLS handshake.
func (t *TCP) SpeaksTLS(ctx context.Context, address string) bool {
	secure := TCP{TLS: &TLS{}, Proxy: t.Proxy, Via: t.Via}
	conn, err := One(ctx, &secure, address, GRPC)
	if err == nil {
		conn.Close()
	}
	return err == nil || fault.Is(err, fault.TLSUntrusted) || fault.Is(err, fault.TLSWrongName) || fault.Is(err, fault.TLSClientRejected)
}
