package dial

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Greeting is what a server's first bytes show it to speak.
type Greeting int

// The greetings.
const (
	Nothing Greeting = iota
	SpeaksHTTP1
	SpeaksHTTP2
	SpeaksTLS
	SpeaksOther
)

// Recorder notes how a server began and how reading ended. gRPC turns both into a string.
type Recorder struct {
	net.Conn

	mu      sync.Mutex
	first   []byte
	readErr error
}

func (r *Recorder) Read(p []byte) (int, error) {
	const kept = 48
	n, err := r.Conn.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first = append(r.first, p[:min(n, kept-len(r.first))]...)
	if r.readErr == nil {
		r.readErr = err
	}
	return n, err
}

// Greeting returns what the server speaks, and its first bytes.
func (r *Recorder) Greeting() (Greeting, string) {
	const settingsFrame, tlsAlert = "\x04\x00\x00\x00\x00\x00", "\x15\x03"
	r.mu.Lock()
	defer r.mu.Unlock()
	switch first := r.first; {
	case len(first) == 0:
		return Nothing, ""
	case bytes.HasPrefix(first, []byte("HTTP/1.")):
		return SpeaksHTTP1, string(first)
	case len(first) >= 9 && string(first[3:9]) == settingsFrame:
		return SpeaksHTTP2, string(first)
	case bytes.HasPrefix(first, []byte(tlsAlert)):
		return SpeaksTLS, string(first)
	}
	return SpeaksOther, string(r.first)
}

// Rejection returns the fault that ended reading, if the transport named one:
// under TLS 1.3 a server rejects a client's certificate only after the handshake.
func (r *Recorder) Rejection() *fault.Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if secure, ok := r.Conn.(*secureConn); ok {
		return secure.config.rejection(r.readErr)
	}
	return (&tlsConfig{}).rejection(r.readErr)
}

// Ended reports whether the server has closed or reset the connection.
func (r *Recorder) Ended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.readErr != nil && !errors.Is(r.readErr, net.ErrClosed) && !errors.Is(r.readErr, io.ErrClosedPipe)
}
