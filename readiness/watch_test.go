//go:build unix

package readiness_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

var eager = readiness.WithBackoff(time.Millisecond, 5*time.Millisecond)

// changes returns a function that gives a watch's next status. The watch stands still between calls.
func changes(t *testing.T, endpoint string, opts ...readiness.Option) func() readiness.Status {
	next, stop := iter.Pull(watchRuntime(patient(t), endpoint, append(opts, unhurried)...))
	t.Cleanup(stop)
	return func() readiness.Status {
		t.Helper()
		status, ok := next()
		if !ok {
			t.Fatal("the watch ended, want another change")
		}
		return status
	}
}

func TestWatchYieldsEveryChangeAndNeverGivesUp(t *testing.T) {
	t.Parallel()
	runtime := readinesstest.Start(t, readiness.Containerd, behavior{})
	next := changes(t, runtime.Endpoint(), eager, readiness.WithFailFast(0))
	network := func(up bool) []readiness.Condition {
		return []readiness.Condition{{Type: "RuntimeReady", Status: true}, {Type: "NetworkReady", Status: up}}
	}
	for _, step := range []struct {
		script behavior
		want   readiness.Reason
	}{
		{behavior{Conditions: network(false)}, "Ready"},
		{behavior{Conditions: network(true)}, "Ready"},
		{behavior{DisableCRI: true}, "CRIDisabled"},
		{behavior{ServerError: "oops"}, "ServerError"},
		{behavior{Conditions: network(true)}, "Ready"},
	} {
		runtime.Set(step.script)
		got := next()
		// A stall can cost a probe the runtime's name, which the next probe brings as another change.
		for got.Ready && got.Runtime == "" {
			got = next()
		}
		if got.Reason != step.want || got.Restarts != 0 || !slices.Equal(got.Conditions, step.script.Conditions) {
			t.Fatalf("want %s with %v and no restarts, got %+v", step.want, step.script.Conditions, got)
		}
	}
	runtime.Stop()
	if got := next(); got.Ready {
		t.Errorf("a stopped runtime is reported as %+v", got)
	}
}

func TestWatchReportsEachQuickRestart(t *testing.T) {
	t.Parallel()
	for _, api := range everyAPI {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			runtime := readinesstest.Start(t, api, behavior{})
			next := changes(t, runtime.Endpoint(), readiness.WithAPI(api))
			for want := range 4 {
				if got := next(); !got.Ready || got.Restarts != want {
					t.Fatalf("want ready after %d restarts, got %+v", want, got)
				}
				runtime.Restart(behavior{})
			}
		})
	}
}

func TestWatchTakesAnHTTPStatusForAChangeButNoCounter(t *testing.T) {
	t.Parallel()
	var pings atomic.Int32
	endpoint := serveHTTP(t, "tcp", func(w http.ResponseWriter, _ *http.Request) {
		// These two have no name, so only the number differs.
		count, code := pings.Add(1), 598
		if count > 10 {
			code = 599
		}
		w.Header().Set("Api-Version", "1.51")
		http.Error(w, fmt.Sprintf("try %d failed at %s after %s", count, time.Now().Format(time.RFC3339Nano), time.Duration(count)*333*time.Millisecond), code)
	})
	next := changes(t, endpoint, eager, readiness.WithAPI(readiness.Docker))
	for _, want := range []string{"598", "599"} {
		if got := next(); !strings.Contains(got.Message, "with "+want) {
			t.Errorf("want the change to HTTP %s, got %q", want, got.Message)
		}
	}
}

func TestWatchYieldsOneStatusForWhatIsInvalid(t *testing.T) {
	t.Parallel()
	for want, watch := range map[readiness.Reason]iter.Seq[readiness.Status]{
		readiness.ReasonInvalidEndpoint: watchRuntime(patient(t), "ftp://host"),
		readiness.ReasonInvalidOption:   watchRuntime(patient(t), "/x.sock", readiness.WithAPI("rkt")),
	} {
		if got := slices.Collect(watch); len(got) != 1 || got[0].Reason != want {
			t.Errorf("want only %s, got %+v", want, got)
		}
	}
}

// The bubble fails the test if a goroutine outlives it.
func TestWatchEndsWithItsContextAndLeavesNoGoroutine(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		forbidden := readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, fmt.Errorf("permission denied") })
		// An hour of attempts at the default pace takes the processor from the tests alongside.
		rarely := readiness.WithBackoff(time.Millisecond, 10*time.Second)
		if got := slices.Collect(watchRuntime(ctx, "/x.sock", forbidden, rarely)); len(got) != 1 || got[0].Reason != readiness.ReasonPermissionDenied || ctx.Err() == nil {
			t.Errorf("want one PermissionDenied in the whole hour, got %+v and %v", got, ctx.Err())
		}
	})
}

type closeNoticed struct {
	net.Conn
	closed func()
}

func (c closeNoticed) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestBreakingAWatchClosesItsConnections(t *testing.T) {
	t.Parallel()
	for _, api := range everyAPI {
		opened := make(chan context.Context, 1000)
		dialer := readiness.WithDialer(func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := net.Dial(network, address)
			if err != nil {
				return nil, err
			}
			open, closed := context.WithCancel(context.Background())
			opened <- open
			return closeNoticed{conn, closed}, nil
		})
		for s := range watchRuntime(patient(t), simulate(t, api, behavior{}), dialer, readiness.WithAPI(api)) {
			if s.Ready {
				break
			}
		}
		if len(opened) == 0 {
			t.Fatalf("%s: nothing was dialed", api)
		}
		for len(opened) > 0 {
			select {
			case <-(<-opened).Done():
			case <-time.After(patience):
				t.Fatalf("%s: a connection is still open after the break", api)
			}
		}
	}
}

func TestWatchDoesNotSpinOnAServerThatClosesEachConnection(t *testing.T) {
	t.Parallel()
	relayBriefly := func(api readiness.API) func(net.Conn) {
		path := pathOf(simulate(t, api, behavior{}))
		return func(conn net.Conn) {
			if runtime, err := net.Dial("unix", path); err == nil {
				defer runtime.Close()
				go func() { _, _ = io.Copy(runtime, conn) }()
				_ = runtime.SetReadDeadline(time.Now().Add(3 * time.Millisecond))
				_, _ = io.Copy(conn, runtime)
			}
		}
	}
	for name, serve := range map[string]func(net.Conn){
		"at once": func(net.Conn) {}, "after a CRI answer": relayBriefly(readiness.CRI), "after a Docker answer": relayBriefly(readiness.Docker),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var connections atomic.Int32
			endpoint := serveRaw(t, "unix", func(conn net.Conn) {
				connections.Add(1)
				serve(conn)
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_ = slices.Collect(watchRuntime(ctx, endpoint))
			// Load can only lower the count.
			if count := connections.Load(); count > 150 {
				t.Errorf("%d connections were made in a second", count)
			}
		})
	}
}

func TestWithLoggerLogsEachChange(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	runtime := readinesstest.Start(t, readiness.CRI, behavior{ServerError: "oops"})
	must(t, waitForRuntime(patient(t), runtime.Endpoint(), unhurried, readiness.WithLogger(slog.New(slog.NewTextHandler(&log, nil))),
		readiness.WithProgress(func(readiness.Status) { runtime.Set(behavior{}) })))
	lines := slices.Collect(strings.Lines(log.String()))
	if len(lines) != 2 || !strings.Contains(lines[0], "runtime.reason=ServerError") || !strings.Contains(lines[0], "oops") ||
		!strings.Contains(lines[1], "runtime.reason=Ready") || !strings.Contains(lines[1], runtime.Endpoint()) {
		t.Errorf("want a line for ServerError and one for Ready, got:\n%s", &log)
	}
}

func TestAStatusLogsAsACompactGroup(t *testing.T) {
	t.Parallel()
	value := slog.AnyValue(readiness.Status{Endpoint: "unix:///a", Reason: "NoAnswer", Message: "silent", Elapsed: 1234567}).Resolve()
	if got, want := value.String(), "[endpoint=unix:///a ready=false reason=NoAnswer message=silent elapsed=1ms]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
