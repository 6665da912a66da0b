package dial

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Conn is a connection from a [Route]. It records the server's first bytes and how reading ended,
// since gRPC and the Docker client turn both into a string.
type Conn struct {
	net.Conn
	// Instance changes when the socket is created again. It is empty where the route cannot tell.
	Instance string
	// OnEnd, if set before the first read, is called when a read finds that the server has closed the connection.
	OnEnd func()

	replaced    func() bool // set for a local socket
	proxyHeader http.Header // set if a proxy forwards each request
	tls         *tlsConfig

	mu      sync.Mutex
	first   []byte
	readErr error
}

func (c *Conn) Read(p []byte) (int, error) {
	const kept = 48
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	c.first = append(c.first, p[:min(n, kept-len(c.first))]...)
	isFirstError := c.readErr == nil && err != nil
	if isFirstError {
		c.readErr = err
	}
	c.mu.Unlock()
	if isFirstError && c.OnEnd != nil && c.Ended() {
		c.OnEnd()
	}
	return n, err
}

// Replaced reports whether the connection is to a local socket file that has since been removed or created again.
func (c *Conn) Replaced() bool { return c.replaced != nil && c.replaced() }

// CloseIfReplaced closes the connection if its socket is replaced before stop is called,
// so that a daemon which hangs does not hide its successor.
func (c *Conn) CloseIfReplaced() (stop func()) {
	const interval = 100 * time.Millisecond
	if c.replaced == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	ended := make(chan struct{})
	timer := time.AfterFunc(interval, func() {
		defer close(ended)
		for !c.Replaced() {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
			}
		}
		c.Close()
	})
	return func() {
		if !timer.Stop() {
			close(stopped)
			<-ended
		}
	}
}

// Forwarded reports whether the replies may be a proxy's own.
func (c *Conn) Forwarded() bool { return c.proxyHeader != nil }

// Detected is the protocol that a server's first bytes show it to speak.
type Detected int

// The protocols that can be told apart.
const (
	Nothing Detected = iota
	SpeaksHTTP1
	SpeaksHTTP2
	SpeaksTLS
	SpeaksOther
)

// Detected returns what the server speaks, and its first bytes.
func (c *Conn) Detected() (Detected, string) {
	const settingsFrame, tlsAlert = "\x04\x00\x00\x00\x00\x00", "\x15\x03"
	c.mu.Lock()
	defer c.mu.Unlock()
	switch first := c.first; {
	case len(first) == 0:
		return Nothing, ""
	case bytes.HasPrefix(first, []byte("HTTP/1.")):
		return SpeaksHTTP1, string(first)
	case len(first) >= 9 && string(first[3:9]) == settingsFrame:
		return SpeaksHTTP2, string(first)
	case bytes.HasPrefix(first, []byte(tlsAlert)):
		return SpeaksTLS, string(first)
	}
	return SpeaksOther, string(c.first)
}

// Rejection returns the fault that ended reading, if the transport named one:
// under TLS 1.3 a server rejects a client's certificate only after the handshake.
func (c *Conn) Rejection() *fault.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tls != nil {
		return c.tls.rejection(c.readErr)
	}
	return (&tlsConfig{}).rejection(c.readErr) // a caller's dialer may bring its own TLS
}

// Ended reports whether the server has closed or reset the connection.
func (c *Conn) Ended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.readErr != nil && !errors.Is(c.readErr, net.ErrClosed) && !errors.Is(c.readErr, io.ErrClosedPipe)
}
