package probe

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func TestHowLongASilentRuntimeIsWaitedFor(t *testing.T) {
	const s = time.Second
	slowLogin := func(context.Context) error {
		time.Sleep(3 * s)
		return nil
	}
	for name, c := range map[string]struct {
		login    func(context.Context) error
		timeouts Timeouts
		want     []time.Duration
	}{
		"it doubles up to the limit":        {nil, Timeouts{First: 2 * s, Max: 6 * s}, []time.Duration{2 * s, 4 * s, 6 * s, 6 * s}},
		"a slow login extends it":           {slowLogin, Timeouts{First: 2 * s, Max: 2 * s}, []time.Duration{8 * s}},
		"a caller's timeout covers a login": {slowLogin, Timeouts{First: 5 * s, Max: 5 * s, Strict: true}, []time.Duration{5 * s, 5 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			prober := Timed(probeFunc(func(ctx context.Context) Result {
				<-ctx.Done()
				return Result{}.Failed(fault.Silent, "no answer")
			}), c.login, c.timeouts)
			var took []time.Duration
			for range c.want {
				if began := time.Now(); prober.Probe(t.Context()).TimedOut {
					took = append(took, time.Since(began))
				}
			}
			if !slices.Equal(took, c.want) {
				t.Errorf("%s: the probes timed out after %v, want %v", name, took, c.want)
			}
		})
	}
}
