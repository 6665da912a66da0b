package readiness_test

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
)

func TestEachFrontGivesUpAtItsDeadlineOrAfterAMinute(t *testing.T) {
	directory := testenv.Dir(t)
	client := socketClient("unix://" + directory)
	for name, wait := range map[string]func(context.Context) error{
		"WaitForRuntime": func(ctx context.Context) error { return waitForRuntime(ctx, directory, readiness.WithoutDiagnosis()) },
		"cri.Wait":       func(ctx context.Context) error { return criWait(ctx, directory) },
		"dockerapi.Wait": func(ctx context.Context) error { return dockerWait(ctx, client) },
	} {
		for deadline, want := range map[time.Duration]time.Duration{0: time.Minute, 20 * time.Second: 20 * time.Second, 3 * time.Minute: 3 * time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				time.AfterFunc(10*time.Minute, stop)
				if deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, deadline)
					defer cancel()
				}
				began := time.Now()
				err := wait(ctx)
				took := time.Since(began)
				if took != want || err == nil || !strings.Contains(err.Error(), "NotASocket") || errors.Is(err, context.DeadlineExceeded) != (deadline > 0) {
					t.Errorf("%s with a deadline of %s ended after %s, want %s: %v", name, deadline, took, want, err)
				}
				if failure := new(readiness.Error); errors.As(err, &failure) && !failure.Permanent {
					t.Errorf("%s with a deadline of %s: the error is not Permanent", name, deadline)
				}
			})
		}
	}
}

func TestFailFast(t *testing.T) {
	interrupted := func(_ context.Context, at time.Duration) error {
		if at > 3*time.Second && at < 4*time.Second {
			return fs.ErrNotExist
		}
		return fs.ErrPermission
	}
	for name, c := range map[string]struct {
		dial func(context.Context, time.Duration) error
		opts []readiness.Option
		want time.Duration
	}{
		"with a grace":       {always(fs.ErrPermission), options(readiness.WithFailFast(time.Second), readiness.WithBackoff(time.Hour, time.Hour)), time.Second},
		"with none":          {always(fs.ErrPermission), options(readiness.WithFailFast(0)), 0},
		"off":                {always(fs.ErrPermission), options(readiness.WithoutFailFast()), time.Minute},
		"anew after a break": {interrupted, options(readiness.WithFailFast(5 * time.Second)), 9 * time.Second},
	} {
		_, end, err := onAFakeClock(t, time.Minute, c.dial, c.opts...)
		if !fails(t, err, readiness.ReasonPermissionDenied).Permanent || end.Truncate(time.Second) != c.want ||
			!errors.Is(err, fs.ErrPermission) || errors.Is(err, context.DeadlineExceeded) != (name == "off") {
			t.Errorf("%s: after %v: %v", name, end, err)
		}
	}
}
