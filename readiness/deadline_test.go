package readiness_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
)

// inDialerAndExec has an option for each of the two, which calls f.
func inDialerAndExec(f func(context.Context) error) map[string]readiness.Option {
	return map[string]readiness.Option{
		"WithDialer": readiness.WithDialer(func(ctx context.Context, _, _ string) (net.Conn, error) { return nil, f(ctx) }),
		"WithExec":   readiness.WithExec("node", func(ctx context.Context, _ []string, _, _ io.Writer) error { return f(ctx) }),
	}
}

func TestACallersFunctionGetsTheRealDeadline(t *testing.T) {
	type seen struct {
		left time.Duration
		err  error
	}
	var calls chan seen
	record := func(ctx context.Context) error {
		deadline, _ := ctx.Deadline()
		left := time.Until(deadline)
		<-ctx.Done()
		calls <- seen{left, ctx.Err()}
		return ctx.Err()
	}
	for name, option := range inDialerAndExec(record) {
		// The sooner of the caller's deadline and the attempt's counts.
		for deadline, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Minute: 3 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				calls = make(chan seen, 100)
				ctx, cancel := context.WithTimeout(t.Context(), deadline)
				defer cancel()
				_, _ = checkOnce(ctx, "/x.sock", option, readiness.WithAttemptTimeout(3*time.Second), readiness.WithoutDiagnosis())
				if got := <-calls; got.left != want || !errors.Is(got.err, context.DeadlineExceeded) {
					t.Errorf("%s had %s and then %v, want %s and DeadlineExceeded", name, got.left, got.err, want)
				}
			})
		}
	}
}
