package dial

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"strings"
)

// The size limits of a reply.
const (
	MaxHeader = 64 << 10
	MaxReply  = 1 << 20
)

// ErrTooLarge is the error for a reply past its limit.
var ErrTooLarge = errors.New("the reply is larger than the limit (64 KiB of headers, 1 MiB of body)")

// HTTP sends requests, one at a time, over one connection. Unlike http.Transport it never dials, retries
// or logs, so a second answer on it proves that the server has not restarted.
type HTTP struct {
	*Conn
	budget io.LimitedReader
	reader *bufio.Reader
}

// NewHTTP takes conn over.
func NewHTTP(conn *Conn) *HTTP {
	h := &HTTP{Conn: conn, budget: io.LimitedReader{R: conn}}
	h.reader = bufio.NewReader(&h.budget)
	return h
}

// CloseOn closes the connection if ctx ends before the returned function is called.
func (h *HTTP) CloseOn(ctx context.Context) func() bool {
	return context.AfterFunc(ctx, func() { h.Close() })
}

// Send returns the response's head. Its body reads from the connection and needs no closing.
func (h *HTTP) Send(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "runtimewait")
	write := request.Write
	if h.Forwarded() {
		maps.Copy(request.Header, h.proxyHeader)
		write = request.WriteProxy
	}
	// A server that hangs up early has often said why, so read even if this fails.
	_ = write(h.Conn)

	h.budget.N = MaxHeader
	response, err := http.ReadResponse(h.reader, request)
	if err != nil && h.budget.N == 0 {
		return nil, ErrTooLarge
	}
	h.budget.N = math.MaxInt64
	return response, err
}

// ReadBody reads a body of at most [MaxReply] bytes.
func ReadBody(response *http.Response) ([]byte, error) {
	if response.ContentLength > MaxReply {
		return nil, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	if len(body) > MaxReply {
		return nil, ErrTooLarge
	}
	return body, err
}

// Hijack returns the raw connection that follows a response's head.
func (h *HTTP) Hijack() net.Conn { return hijacked{h.Conn, h.reader} }

type hijacked struct {
	net.Conn
	reader *bufio.Reader
}

func (c hijacked) Read(p []byte) (int, error) { return c.reader.Read(p) }

// MessageIn returns the message of a Docker API error, or else the whole body.
func MessageIn(body []byte) string {
	var answer struct{ Message string }
	if json.Unmarshal(body, &answer) == nil && answer.Message != "" {
		return answer.Message
	}
	return strings.TrimSpace(string(body))
}
