package probe

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

type probeFunc func(context.Context) Result

func (f probeFunc) Probe(ctx context.Context) Result { return f(ctx) }
func (probeFunc) Reset()                             {}

var stillReady = Result{API: "cri", Session: struct{ Session }{}, Unbroken: true}

func TestStableCountsOnlyTimeInWhichTheRuntimeWasSeenAnswering(t *testing.T) {
	const period = 10 * time.Second
	restarted := stillReady
	restarted.Unbroken = false
	elsewhere := stillReady
	elsewhere.Socket.Path = "/run/other.sock"
	type answer struct {
		after  time.Duration
		result Result
	}
	quick := answer{time.Millisecond, stillReady}
	for name, first := range map[string][]answer{
		"nothing":                 {quick},
		"a failure":               {quick, quick, quick, {0, stillReady.Failed(fault.ServerError, "oops")}},
		"a restart":               {quick, quick, quick, {0, restarted}},
		"another socket":          {{0, elsewhere}, {0, elsewhere}, {0, elsewhere}, {0, elsewhere}},
		"a freeze":                {quick, quick, quick, {12 * time.Second, stillReady}},
		"a freeze after a freeze": {{7 * time.Second, stillReady}, {12 * time.Second, stillReady}},
		"three freezes":           {{7 * time.Second, stillReady}, {12 * time.Second, stillReady}, {12 * time.Second, stillReady}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var lastUpset time.Time
			prober := Stable(probeFunc(func(context.Context) Result {
				if len(first) == 0 {
					time.Sleep(quick.after)
					return stillReady
				}
				next := first[0]
				time.Sleep(next.after)
				first, lastUpset = first[1:], time.Now()
				return next.result
			}), period, nil)
			for result := prober.Probe(t.Context()); !result.Ready(); result = prober.Probe(t.Context()) {
				time.Sleep(result.ProbeWithin)
			}
			if since := time.Since(lastUpset); since < period || since > period+2*longestGap {
				t.Errorf("it was ready %s after %s, want %s", since, name, period)
			}
		})
	}
}

func TestStableDoesNotCountAPauseOfTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prober := Stable(probeFunc(func(context.Context) Result { return stillReady }), 10*time.Second, nil)
		prober.Probe(t.Context())
		if time.Sleep(time.Minute); prober.Probe(t.Context()).Ready() {
			t.Error("two probes a minute apart made it stable")
		}
	})
}

func TestASteadilySlowRuntimeBecomesStable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prober := Stable(probeFunc(func(context.Context) Result {
			time.Sleep(3 * time.Second)
			return stillReady
		}), 10*time.Second, nil)
		for began := time.Now(); !prober.Probe(t.Context()).Ready(); {
			if time.Since(began) > time.Minute {
				t.Fatal("it is still unstable after a minute")
			}
		}
	})
}
