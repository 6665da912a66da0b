package readiness_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

func hasReasons(t *testing.T, statuses []readiness.Status, want ...readiness.Reason) {
	t.Helper()
	var got []readiness.Reason
	for _, s := range statuses {
		got = append(got, s.Reason)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the reasons are %v, not %v", got, want)
	}
}

func TestWaitForAllCountsAnEndpointOnceReady(t *testing.T) {
	early, late := startRuntime(t, readiness.Docker, behavior{}), startRuntime(t, readiness.CRI, behavior{StartAfter: time.Hour})
	statuses, err := waitForAll(patient(t), []string{late.Endpoint(), early.Endpoint()}, readiness.WithProgress(func(s readiness.Status) {
		if s.Ready && s.API == readiness.Docker {
			early.Stop()
			late.Restart(behavior{})
		}
	}))
	must(t, err)
	if hasReasons(t, statuses, "Ready", "Ready"); statuses[0].API != readiness.CRI {
		t.Errorf("out of order: %+v", statuses)
	}
}

func TestWaitForAllSaysWhichRuntimeEachIs(t *testing.T) {
	endpoints := []string{simulate(t, readiness.CRI, behavior{}), simulate(t, readiness.Docker, behavior{})}
	statuses, err := waitForAll(patient(t), endpoints)
	must(t, err)
	for i, want := range []string{"cri-o", "docker"} {
		if got := statuses[i]; got.Runtime != want {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func TestWaitForAllNamesThoseNotReady(t *testing.T) {
	endpoints := []string{simulate(t, readiness.CRI, behavior{}), testenv.Dir(t) + "/x.sock", simulate(t, readiness.Containerd, behavior{InitFor: time.Hour})}
	ctx, cancel := context.WithCancel(patient(t))
	reports := 0
	statuses, err := waitForAll(ctx, endpoints, unhurried, readiness.WithProgress(func(readiness.Status) {
		if reports++; reports == len(endpoints) {
			cancel()
		}
	}))
	hasReasons(t, statuses, "Ready", "SocketMissing", "Initializing")
	fails(t, err, readiness.ReasonSocketMissing, endpoints[1], endpoints[2]+" is not ready (Initializing")
	if strings.Contains(err.Error(), endpoints[0]) || !errors.Is(err, context.Canceled) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestWaitForAllGivesUpWithOne(t *testing.T) {
	endpoints := []string{testenv.Dir(t) + "/x.sock", simulate(t, readiness.Containerd, behavior{DisableCRI: true})}
	statuses, err := waitForAll(patient(t), endpoints, readiness.WithFailFast(time.Second), unhurried)
	hasReasons(t, statuses, "SocketMissing", "CRIDisabled")
	if fails(t, err, readiness.ReasonCRIDisabled, endpoints[1]); errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		t.Error("the error is taken for the context's")
	}
}

func TestWaitForAllValidatesFirst(t *testing.T) {
	statuses, err := waitForAll(patient(t), []string{simulate(t, readiness.CRI, behavior{}), "unix://run/x.sock"})
	fails(t, err, readiness.ReasonInvalidEndpoint, "unix:///run/x.sock")
	if hasReasons(t, statuses, "NoAnswer", "InvalidEndpoint"); statuses[0].Attempts != 0 {
		t.Error("the good endpoint was dialled")
	}
	_, err = waitForAll(patient(t), nil)
	fails(t, err, readiness.ReasonInvalidEndpoint, "no endpoint")
}

func TestWaitForAllBoundsItsDials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var endpoints []string
		for i := range 100 {
			endpoints = append(endpoints, fmt.Sprintf("/hung%d", i))
		}
		var inFlight, lateDials atomic.Int32
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		_, _ = waitForAll(ctx, append(endpoints, "/healthy"), readiness.WithDialer(func(ctx context.Context, _, path string) (net.Conn, error) {
			defer inFlight.Add(-1)
			if n := inFlight.Add(1); n > 64+32 { // a dial that was given up on takes a moment to return
				t.Errorf("%d dials are in flight", n)
			}
			if path != "/healthy" {
				return nil, hang(ctx, 0)
			}
			if time.Since(began) > 30*time.Second {
				lateDials.Add(1)
			}
			return nil, fs.ErrNotExist
		}))
		if lateDials.Load() < 100 {
			t.Errorf("hung hosts left room for only %d attempts at another", lateDials.Load())
		}
	})
}

func TestACheckDoesNotQueueBehindOtherCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var hung sync.WaitGroup
		defer hung.Wait()
		defer cancel()
		hangs := readiness.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return nil, hang(ctx, 0) })
		for range 1500 {
			hung.Go(func() { _ = waitForRuntime(ctx, "/hung.sock", hangs) })
		}
		synctest.Wait()
		answers := readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			go func() {
				defer theirs.Close()
				_, _ = http.ReadRequest(bufio.NewReader(theirs))
				_, _ = io.WriteString(theirs, "HTTP/1.1 200 OK\r\nApi-Version: 1.51\r\nServer: Docker/28.5.2\r\nContent-Length: 0\r\n\r\n")
			}()
			return ours, nil
		})
		if status, err := checkOnce(ctx, "/docker.sock", answers); err != nil || status.Elapsed != 0 {
			t.Errorf("after %s: %v", status.Elapsed, err)
		}
	})
}

func TestNothingIsLeftBehind(t *testing.T) {
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd") // elsewhere only goroutines are counted
		return len(entries)
	}
	endpoints := []string{
		testenv.Dir(t) + "/x.sock", closedPort(t), serveRaw(t, "unix", staySilent), serveRaw(t, "tcp", staySilent), docker29(t, answerPing),
		simulate(t, readiness.Containerd, behavior{Hang: true}), simulate(t, readiness.Containerd, behavior{DisableCRI: true}),
		simulate(t, readiness.Containerd, behavior{}), simulate(t, readiness.Docker, behavior{}), simulate(t, readiness.Docker, behavior{Hang: true}),
	}
	goroutines, open := runtime.NumGoroutine(), descriptors()
	for _, limit := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond, 5 * time.Millisecond, 700 * time.Millisecond} {
		for _, stableFor := range []time.Duration{0, time.Hour} {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			_, _ = waitForAll(ctx, endpoints, readiness.WithStableFor(stableFor))
			cancel()
		}
	}
	for ctx := patient(t); runtime.NumGoroutine() > goroutines || descriptors() > open; time.Sleep(10 * time.Millisecond) {
		if ctx.Err() != nil {
			stacks := make([]byte, 1<<16)
			t.Fatalf("%d goroutines and %d descriptors are left:\n%s", runtime.NumGoroutine()-goroutines, descriptors()-open, stacks[:runtime.Stack(stacks, true)])
		}
	}
}
