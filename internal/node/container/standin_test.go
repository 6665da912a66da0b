package container

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
)

var containerStart = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// standIn is an engine with one running container, on a loopback port.
type standIn struct {
	*Container
	dials atomic.Int32

	mu         sync.Mutex
	apiVersion string
	age        time.Duration // the container's, on the engine's clock
	inspected  container.InspectResponse
	// handlers are by the last part of the path.
	handlers map[string]http.HandlerFunc
	requests []*http.Request
}

func newStandIn(t *testing.T, labels map[string]string) *standIn {
	s := &standIn{apiVersion: "1.51", inspected: container.InspectResponse{
		ID: "1234", Name: "/node", Config: &container.Config{Tty: true, Labels: labels},
		State: &container.State{Status: "running", StartedAt: containerStart.Format(time.RFC3339)},
	}}
	s.handlers = map[string]http.HandlerFunc{"_ping": answer(200, "OK"), "exec": answer(201, `{"Id": "e"}`), "start": attach(frame(1, "out") + frame(2, "err"))}
	server := httptest.NewServer(s)
	s.Container = &Container{Name: "node", Engine: &Engine{Base: "http://docker", Dial: func(ctx context.Context) (*dial.Conn, error) {
		s.dials.Add(1)
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
		return &dial.Conn{Conn: conn}, err
	}}}
	t.Cleanup(func() {
		s.Reset()
		server.Close()
	})
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Clone(r.Context()))
	w.Header().Set("Api-Version", s.apiVersion)
	w.Header().Set("Date", containerStart.Add(s.age).Format(http.TimeFormat))
	handler := s.handlers[path.Base(r.URL.Path)]
	switch {
	case handler != nil:
	case path.Base(path.Dir(r.URL.Path)) == "e":
		handler = answer(200, `{"Running": false, "ExitCode": 7}`)
	case path.Base(r.URL.Path) == "json":
		body, _ := json.Marshal(s.inspected)
		handler = answer(200, string(body))
	default:
		handler = http.NotFound
	}
	s.mu.Unlock()
	handler(w, r)
}

// with runs f while no request is being read.
func (s *standIn) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *standIn) handle(name string, handler http.HandlerFunc) {
	s.with(func() { s.handlers[name] = handler })
}

// enters fails the test unless entering the container gives the fault, or none for nil.
func (s *standIn) enters(t *testing.T, when string, want *fault.Kind) {
	t.Helper()
	if _, err := s.Enter(t.Context()); (want != nil || err != nil) && !fault.Is(err, want) {
		t.Fatalf("%s: want %v, got: %v", when, want, err)
	}
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func frame(stream byte, data string) string {
	return string(binary.BigEndian.AppendUint32([]byte{stream, 0, 0, 0}, uint32(len(data)))) + data
}

// attach starts an exec that prints output, and then calls each of after.
func attach(output string, after ...func(net.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n", output)
		for _, f := range after {
			f(conn)
		}
	}
}
