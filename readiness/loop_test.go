package readiness_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

// onAFakeClock waits for at most limit, and returns when each dial came and when the wait ended.
func onAFakeClock(t *testing.T, limit time.Duration, dial func(ctx context.Context, at time.Duration) error, opts ...readiness.Option) (dials []time.Duration, end time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		began := time.Now()
		err = waitForRuntime(ctx, "/x.sock", append(opts, readiness.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
			dials = append(dials, time.Since(began))
			return nil, dial(ctx, time.Since(began))
		}))...)
		end = time.Since(began)
	})
	return dials, end, err
}

func always(err error) func(context.Context, time.Duration) error {
	return func(context.Context, time.Duration) error { return err }
}

func hang(ctx context.Context, _ time.Duration) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestTimeoutCarriesTheCause(t *testing.T) {
	_, end, err := onAFakeClock(t, time.Hour, always(fs.ErrNotExist))
	failure := fails(t, err, readiness.ReasonSocketMissing, "start the runtime")
	if end != time.Hour || failure.Status.Elapsed != time.Hour || failure.Permanent || !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after %v: %+v", end, failure)
	}
}

func TestAnAttemptCutShortKeepsTheCauseBeforeIt(t *testing.T) {
	_, _, err := onAFakeClock(t, time.Second, func(ctx context.Context, at time.Duration) error {
		if at == 0 {
			return fs.ErrNotExist
		}
		return hang(ctx, at)
	})
	fails(t, err, readiness.ReasonSocketMissing)
	_, _, err = onAFakeClock(t, time.Second, hang)
	fails(t, err, readiness.ReasonNoAnswer)
}

func TestADoneContextDialsNothing(t *testing.T) {
	dials, _, err := onAFakeClock(t, 0, hang)
	if fails(t, err, readiness.ReasonNoAnswer); dials != nil || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("dialled at %v: %v", dials, err)
	}
}

func TestCancellingGivesItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	err := waitForRuntime(ctx, testenv.Dir(t)+"/x.sock", readiness.WithProgress(func(readiness.Status) { cancel(io.EOF) }))
	if fails(t, err, readiness.ReasonSocketMissing); !errors.Is(err, context.Canceled) || !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestBackoff(t *testing.T) {
	const change = 10 * time.Second
	dials, _, _ := onAFakeClock(t, 2*change, func(_ context.Context, at time.Duration) error {
		if at < change {
			return fs.ErrNotExist
		}
		return errors.New("no route")
	}, readiness.WithBackoff(10*time.Millisecond, time.Second))
	changed := slices.IndexFunc(dials, func(at time.Duration) bool { return at >= change })
	for i := 1; i < len(dials); i++ {
		gap := dials[i] - dials[i-1]
		if gap > time.Second || (i == 1 || i == changed+1) && gap > 15*time.Millisecond || i == changed && gap < 700*time.Millisecond {
			t.Errorf("sleep %d of %v lasted %v", i, dials, gap)
		}
	}
}

func TestAttemptTimeout(t *testing.T) {
	rounded := func(dials []time.Duration) (seconds []int) {
		for _, at := range dials {
			seconds = append(seconds, int(at.Seconds()))
		}
		return seconds
	}
	dials, _, _ := onAFakeClock(t, 100*time.Second, hang)
	if want := []int{0, 2, 6, 14, 30, 60, 90}; !slices.Equal(rounded(dials), want) {
		t.Errorf("by default, dialled at %v", dials)
	}
	dials, _, _ = onAFakeClock(t, 10*time.Second, hang, readiness.WithAttemptTimeout(3*time.Second))
	if want := []int{0, 3, 6, 9}; !slices.Equal(rounded(dials), want) {
		t.Errorf("when fixed, dialled at %v", dials)
	}
}

func TestCheckTakesAtMostTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dialer := readiness.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return nil, hang(ctx, 0) })
		status, err := checkOnce(t.Context(), "/x.sock", dialer, readiness.WithAttemptTimeout(time.Hour))
		if fails(t, err, readiness.ReasonNoAnswer); status.Elapsed != 10*time.Second || status.Attempts != 1 || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %+v", status)
		}
	})
}

func TestProgressComesOncePerState(t *testing.T) {
	runtime := startRuntime(t, readiness.Containerd, behavior{StartAfter: time.Hour})
	w := startWait(t, runtime.Endpoint(), unhurried, readiness.WithFailFast(patience))
	var reasons []readiness.Reason
	for s := range w.statuses {
		time.Sleep(30 * time.Millisecond) // for several attempts
		switch reasons = append(reasons, s.Reason); s.Reason {
		case readiness.ReasonSocketMissing:
			runtime.Restart(behavior{DisableCRI: true})
		case readiness.ReasonCRIDisabled:
			runtime.Set(behavior{})
		default:
		}
	}
	// An attempt can come between the socket's bind and its listen.
	reasons = slices.DeleteFunc(reasons, func(r readiness.Reason) bool { return r == readiness.ReasonConnectionRefused })
	if want := []readiness.Reason{"SocketMissing", "CRIDisabled", "Ready"}; w.err != nil || !slices.Equal(reasons, want) {
		t.Errorf("got %v and %v", reasons, w.err)
	}
}

type dockerClient struct{ socket string }

func (c *dockerClient) Dialer() func(context.Context) (net.Conn, error) {
	return func(context.Context) (net.Conn, error) { return net.Dial("unix", c.socket) }
}

func TestBadOptionsFailAtOnce(t *testing.T) {
	var dials atomic.Int32
	dialer := readiness.WithDialer(func(context.Context, string, string) (net.Conn, error) { dials.Add(1); return nil, io.EOF })
	exec := readiness.WithExec("node", func(context.Context, []string, io.Writer, io.Writer) error { dials.Add(1); return io.EOF })
	client := readiness.WithDockerClient(&dockerClient{})
	for endpoint, cases := range map[string][][]readiness.Option{
		"/x.sock": {
			{nil}, {readiness.WithAPI("")}, {readiness.WithStableFor(-1)}, {readiness.WithBackoff(0, 1)}, {readiness.WithBackoff(2, 1)},
			{readiness.WithAttemptTimeout(0)}, {readiness.WithFailFast(-1)}, {readiness.WithDialer(nil)}, {readiness.WithExec("", nil)},
			{readiness.WithNetworkReady(), readiness.WithAPI(readiness.Docker)}, {readiness.WithTestPod(), readiness.WithAPI(readiness.Docker)},
			{readiness.WithTLSConfig(&tls.Config{})}, {dialer, exec}, {client},
		},
		"auto":             {{readiness.WithDockerClient((*dockerClient)(nil))}, {readiness.WithDockerClient(nil)}, {client, dialer}, {client, readiness.WithAPI(readiness.CRI)}},
		"container://node": {{dialer}, {exec}, {client, readiness.WithTLSConfig(&tls.Config{})}},
		"ssh://host":       {{dialer}, {exec}, {client}},
		"./x.sock":         {{dialer}, {exec}},
		"tcp://host:1":     {{exec}, {dialer, readiness.WithTLSFiles("", "cert", "")}, {dialer, readiness.WithTLSFiles("", "", "")}, {dialer, readiness.WithTLSConfig(nil)}},
		"http://host:1":    {{dialer, readiness.WithTLSConfig(&tls.Config{})}},
	} {
		for _, opts := range cases {
			err := waitForRuntime(patient(t), endpoint, append(opts, readiness.WithoutFailFast())...)
			if failure := fails(t, err, readiness.ReasonInvalidOption); !failure.Permanent || failure.Status.Attempts != 0 {
				t.Errorf("%s: %+v", endpoint, failure)
			}
		}
	}
	fails(t, check(t, "/x.sock", dialer, readiness.WithStableFor(1)), readiness.ReasonInvalidOption)
	if dials.Load() != 0 {
		t.Error("something was dialled")
	}
}
