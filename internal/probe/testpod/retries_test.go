package testpod

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// waitFor probes as the wait's loop does, and returns the last result.
func waitFor(t *testing.T, r *podRuntime, timeout time.Duration) probe.Result {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	prober := New(r)
	for {
		result := prober.Probe(ctx)
		if result.Ready() || !sleep(ctx, min(time.Second, result.ProbeWithin)) {
			return result
		}
	}
}

func TestALongFailingWaitStartsFewPods(t *testing.T) {
	for timeout, most := range map[time.Duration]int{time.Minute: 12, 10 * time.Minute: 35, time.Hour: 65} {
		for want, r := range map[*fault.Kind]podRuntime{
			fault.SandboxFailed:   {startErr: errPodRefused},
			fault.SandboxExited:   {lives: []time.Duration{time.Millisecond}},
			fault.ContainerFailed: {container: &podContainer{createErr: errPodRefused}},
		} {
			synctest.Test(t, func(t *testing.T) {
				podGives(t, waitFor(t, &r, timeout), want)
				t.Log(timeout, len(r.starts))
				if len(r.starts) > most {
					t.Errorf("a wait of %s started %d pods, want at most %d", timeout, len(r.starts), most)
				}
			})
		}
	}
}

func TestARepairIsSeenInALongWait(t *testing.T) {
	for name, c := range map[string]struct {
		at, within time.Duration
		restarts   int
	}{
		"early":               {at: 30 * time.Second, within: usualPodPause},
		"late":                {at: 40 * time.Minute, within: longestPodPause},
		"late with a restart": {at: 40 * time.Minute, within: usualPodPause, restarts: 1},
		"before the deadline": {at: time.Hour - 4*time.Second, within: 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				repairAt := time.Now().Add(c.at)
				r := &podRuntime{startErr: errPodRefused}
				r.beforeProbe = func() {
					if time.Now().After(repairAt) {
						r.startErr = nil
						r.restarts = c.restarts
					}
				}
				podGives(t, waitFor(t, r, time.Hour), nil)
				if lag := time.Since(repairAt); lag > c.within {
					t.Errorf("it was seen after %s, want at most %s", lag, c.within)
				}
			})
		})
	}
}

func TestAContainersFailureOutlastsAPodThatTheDeadlineCutsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{container: &podContainer{startTakes: 20 * time.Second, startErr: errPodRefused}}
		podGives(t, waitFor(t, r, 25*time.Second), fault.ContainerFailed)
		r.has(t, 2, 0)
	})
}
