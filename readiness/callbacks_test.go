package readiness_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
)

var noSocket = readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { return nil, os.ErrNotExist })

func TestNoCallbackBeginsAfterTheDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const limit, each = time.Second, 21 * time.Millisecond
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		began := time.Now()
		_, err := waitForAll(ctx, slices.Repeat([]string{"/x.sock"}, 500), noSocket, readiness.WithProgress(func(readiness.Status) { time.Sleep(each) }))
		if took := time.Since(began); took > limit+each || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the wait took %s of its %s, and gave %.100v", took, limit, err)
		}
	})
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestNoCallbackBeginsOnceTheContextHasEndedDuringLogging(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := waitForRuntime(ctx, "/x.sock", noSocket, readiness.WithLogger(slog.New(slog.NewTextHandler(writerFunc(cancel), nil))),
		readiness.WithProgress(func(readiness.Status) { t.Error("the callback began after the context had ended") }))
	fails(t, err, readiness.ReasonSocketMissing)
}

// inEachOfTheCallersFunctions runs test with a wait that calls upset from one of them.
func inEachOfTheCallersFunctions(t *testing.T, upset func(), test func(t *testing.T, wait func() error)) {
	for name, opts := range map[string][]readiness.Option{
		"WithProgress":     {noSocket, readiness.WithProgress(func(readiness.Status) { upset() })},
		"WithDialer":       {readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { upset(); return nil, io.EOF })},
		"WithExec":         {readiness.WithExec("node", func(context.Context, []string, io.Writer, io.Writer) error { upset(); return io.EOF })},
		"WithDockerClient": {readiness.WithDockerClient(dialerFunc(func(context.Context) (net.Conn, error) { upset(); return nil, io.EOF }))},
	} {
		for _, count := range []int{1, 3} {
			t.Run(fmt.Sprint(name, "/", count), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					test(t, func() error {
						_, err := waitForAll(patient(t), slices.Repeat([]string{"auto"}, count), opts...)
						return err
					})
				})
			})
		}
	}
}

func TestAPanicIsRaisedInTheCallersGoroutine(t *testing.T) {
	t.Parallel()
	inEachOfTheCallersFunctions(t, func() { panic("boom") }, func(t *testing.T, wait func() error) {
		defer func() {
			if value := recover(); value != "boom" {
				t.Errorf("recovered %v, want the function's own panic", value)
			}
		}()
		t.Errorf("the wait returned %v, want a panic", wait())
	})
}

func TestALaterPanicDoesNotBypassTheCallersRecover(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			if value := recover(); value != "/1s" {
				t.Errorf("recovered %v, want the first panic", value)
			}
			time.Sleep(time.Hour) // the second comes meanwhile
		}()
		_, _ = waitForAll(patient(t), []string{"/1s", "/1m"}, readiness.WithDialer(func(_ context.Context, _, path string) (net.Conn, error) {
			delay, _ := time.ParseDuration(path[1:])
			time.Sleep(delay)
			panic(path)
		}))
	})
}

// t.Fatal calls runtime.Goexit.
func TestGoexitEndsTheCallersGoroutine(t *testing.T) {
	t.Parallel()
	inEachOfTheCallersFunctions(t, runtime.Goexit, func(t *testing.T, wait func() error) {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			t.Errorf("the wait returned %v, want the goroutine to end", wait())
		}()
		<-ended
	})
}

func TestThePaceOfCommandsOnADeadNode(t *testing.T) {
	t.Parallel()
	const settle, measured = 2 * time.Second, time.Minute
	perSecond := func(opts ...readiness.Option) (rate float64) {
		synctest.Test(t, func(t *testing.T) {
			var commands atomic.Int32
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), settle+measured)
			defer cancel()
			err := waitForRuntime(ctx, "auto", append(opts, readiness.WithExec("node", func(context.Context, []string, io.Writer, io.Writer) error {
				if time.Since(began) > settle {
					commands.Add(1)
				}
				return errors.New("the node is down")
			}))...)
			fails(t, err, readiness.ReasonUnreachable, "the node is down")
			rate = float64(commands.Load()) / measured.Seconds()
		})
		return rate
	}
	if rate := perSecond(); rate > 2 || rate < 0.5 {
		t.Errorf("the default backoff starts %.1f commands a second, want 0.5 to 2", rate)
	}
	if rate := perSecond(readiness.WithBackoff(100*time.Millisecond, 100*time.Millisecond)); rate < 10 {
		t.Errorf("a backoff of 100 ms starts %.1f commands a second, want at least 10", rate)
	}
}

func TestAPanicInATLSCallbackIsRaisedInTheCallersGoroutine(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.HandlerFunc(answerPing))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	config := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(tls.ConnectionState) error { panic("boom") }}
	defer func() {
		if value := recover(); value != "boom" {
			t.Errorf("recovered %v, want the callback's own panic", value)
		}
	}()
	_, err := waitForAll(patient(t), []string{server.URL, server.URL}, readiness.WithTLSConfig(config))
	t.Errorf("the wait returned %v, want a panic", err)
}
