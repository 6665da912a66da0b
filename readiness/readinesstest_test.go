package readiness_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func TestAScriptedRuntime(t *testing.T) {
	testenv.NeedUnix(t)
	for _, api := range []readiness.API{readiness.CRI, readiness.Containerd, readiness.Docker} {
		runtime := readinesstest.Start(t, api, readinesstest.Behavior{StartAfter: time.Hour})
		isWithin := func(limit time.Duration, want readiness.Reason) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			if status, _ := checkOnce(ctx, runtime.Endpoint()); status.Reason != want {
				t.Errorf("%s: want %s, got %+v", api, want, status)
			}
		}
		is := func(want readiness.Reason) {
			t.Helper()
			isWithin(time.Minute, want)
		}
		is(readiness.ReasonSocketMissing)
		runtime.Restart(readinesstest.Behavior{Hang: true})
		// An attempt's own timeout would give Unreachable if a stall let it pass before the connection was made.
		isWithin(50*time.Millisecond, readiness.ReasonNoAnswer)
		runtime.Set(readinesstest.Behavior{})
		is(readiness.ReasonReady)
		runtime.Stop()
		is(readiness.ReasonSocketMissing)
		if err := runtime.Close(); err != nil {
			t.Error(err)
		}
		runtime.Restart(readinesstest.Behavior{})
		is(readiness.ReasonSocketMissing)
	}
}

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	ended string
}

func (v *verdict) Skipf(string, ...any) { v.ended = "skip" }
func (v *verdict) Fatal(args ...any)    { v.ended = "fail: " + fmt.Sprint(args...) }

func TestSkipIfAbsent(t *testing.T) {
	root := testenv.Root(t)
	t.Setenv("PATH", root+"/bin")
	ends := func(want, endpoint string, opts ...readiness.Option) {
		t.Helper()
		v := &verdict{TB: t, ended: "pass"}
		if readinesstest.SkipIfAbsent(v, endpoint, append(opts, readiness.WithFailFast(0), readiness.OnTestMachine())...); !strings.HasPrefix(v.ended, want) {
			t.Errorf("want %s, got %s", want, v.ended)
		}
	}
	ends("skip", "auto")
	ends("skip", root+"/x.sock")
	ends("skip", "container://node")
	ends("fail", "unix://x.sock")
	ends("pass", readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{InitFor: 100 * time.Millisecond}).Endpoint())
	ends("fail", readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{DisableCRI: true}).Endpoint())

	testenv.WriteFile(t, root+"/bin/dockerd", "")
	ends("skip", "auto", readiness.WithAPI(readiness.CRI))
	late := readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Path: root + "/var/run/docker.sock", StartAfter: 100 * time.Millisecond})
	ends("pass", "auto")
	late.Stop()
	t.Setenv("CONTAINER_RUNTIME_ENDPOINT", root+"/x.sock")
	ends("fail", "auto")
}
