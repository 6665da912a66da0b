package readiness_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

func TestMain(m *testing.M) {
	testenv.Enter()
	_ = flag.Set("test.parallel", "8") // these tests mostly sleep; the command line still overrides it
	m.Run()
}

// patience is how long a test waits for what should happen. It is no measure of speed.
const patience = time.Minute

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// On a loaded machine, an attempt that timed out would add a status, a connection or a command.
var unhurried = readiness.WithAttemptTimeout(patience)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(opts ...readiness.Option) []readiness.Option { return opts }

// fails checks an error's reason and words.
func fails(t *testing.T, err error, reason readiness.Reason, words ...string) readiness.Error {
	t.Helper()
	var failure *readiness.Error
	if !errors.As(err, &failure) || failure.Status.Reason != reason || failure.Status.Ready {
		t.Fatalf("want %s, got: %v", reason, err)
	}
	if failure.Status.Message == "" || failure.Status.Hint == "" {
		t.Errorf("the message or the hint is empty: %v", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q is missing from: %v", word, err)
		}
	}
	return *failure
}

func check(t *testing.T, endpoint string, opts ...readiness.Option) error {
	_, err := checkOnce(patient(t), endpoint, opts...)
	return err
}

// waiting is a wait that runs while the test changes things.
type waiting struct {
	t        *testing.T
	cancel   context.CancelFunc
	statuses chan readiness.Status
	err      error // set when statuses is closed
}

func startWait(t *testing.T, endpoint string, opts ...readiness.Option) *waiting {
	ctx, cancel := context.WithCancel(patient(t))
	w := &waiting{t: t, cancel: cancel, statuses: make(chan readiness.Status, 10000)}
	go func() {
		defer close(w.statuses)
		w.err = waitForRuntime(ctx, endpoint, append(opts, readiness.WithProgress(func(s readiness.Status) { w.statuses <- s }))...)
	}()
	t.Cleanup(func() { _ = w.stop() })
	return w
}

// reaches returns the next status that has the reason, and the words in its message.
func (w *waiting) reaches(reason readiness.Reason, words ...string) readiness.Status {
	w.t.Helper()
	for s := range w.statuses {
		if s.Reason == reason && strings.Contains(s.Message, strings.Join(words, "")) {
			return s
		}
	}
	w.t.Fatalf("the wait never reached %s %q, and ended with: %v", reason, words, w.err)
	return readiness.Status{}
}

func (w *waiting) end() error {
	for open := true; open; {
		_, open = <-w.statuses
	}
	return w.err
}

func (w *waiting) endsReady() readiness.Status {
	w.t.Helper()
	status := w.reaches(readiness.ReasonReady)
	must(w.t, w.end())
	return status
}

func (w *waiting) stop() error {
	w.cancel()
	return w.end()
}

// listen listens on a new socket, or for "tcp" on a loopback port, and returns it with its endpoint.
func listen(t *testing.T, network string) (net.Listener, string) {
	address := "127.0.0.1:0"
	if network == "unix" {
		address = testenv.Dir(t) + "/x.sock"
	}
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, network + "://" + listener.Addr().String()
}

// serveRaw calls serve for each connection, and closes it afterwards or when the test ends.
func serveRaw(t *testing.T, network string, serve func(net.Conn)) string {
	listener, endpoint := listen(t, network)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return endpoint
}

func staySilent(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func serveHTTP(t *testing.T, network string, handler http.HandlerFunc) string {
	listener, endpoint := listen(t, network)
	serve(t, listener, &http.Server{Handler: handler})
	return endpoint
}

func serve(t *testing.T, listener net.Listener, server *http.Server) {
	server.ErrorLog = log.New(io.Discard, "", 0)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func answerPing(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Api-Version", "1.51")
	w.Header().Set("Server", "Docker/28.5.2 (linux)")
	_, _ = io.WriteString(w, "OK")
}

func staleSocket(t *testing.T, path string) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	must(t, err)
	listener.SetUnlinkOnClose(false)
	must(t, listener.Close())
}

// closedPort is that of a connection's client end. Nothing listens there, and no other test is given the port meanwhile.
func closedPort(t *testing.T) string {
	listener, _ := listen(t, "tcp")
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return "tcp://" + conn.LocalAddr().String()
}

func pathOf(endpoint string) string { return strings.TrimPrefix(endpoint, "unix://") }
