package probe

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

type fakeLink struct {
	login time.Duration
	check error
}

func (l fakeLink) Login(context.Context) error {
	time.Sleep(l.login)
	return nil
}

func (l fakeLink) CheckLink(context.Context) error { return l.check }

func neverAnswers(ctx context.Context) Result {
	<-ctx.Done()
	return Result{}.Failed(fault.Silent, "no answer")
}

func TestWhoIsBlamedForASilence(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		link   fakeLink
		strict bool
		want   *fault.Kind
	}{
		"the link answers":            {fakeLink{login: 4 * s}, false, fault.Silent},
		"the link is dead":            {fakeLink{check: fault.Newf(fault.SSHUnreachable, "silent")}, false, fault.SSHUnreachable},
		"the login left little time":  {fakeLink{login: 4 * s}, true, fault.SlowLink},
		"the login left time to tell": {fakeLink{login: s}, true, fault.Silent},
	} {
		synctest.Test(t, func(t *testing.T) {
			result := Timed(probeFunc(neverAnswers), c.link, Timeouts{First: 5 * s, Max: 5 * s, Strict: c.strict}).Probe(t.Context())
			if result.Fault.Kind != c.want {
				t.Errorf("%s: got %v", name, result.Fault)
			}
		})
	}
}

func TestHowLongASilentRuntimeIsWaitedFor(t *testing.T) {
	const s = time.Second
	slowLogin := fakeLink{login: 3 * s}
	for name, c := range map[string]struct {
		link     Link
		timeouts Timeouts
		want     []time.Duration
	}{
		"it doubles up to the limit":        {nil, Timeouts{First: 2 * s, Max: 6 * s}, []time.Duration{2 * s, 4 * s, 6 * s, 6 * s}},
		"a slow login extends it":           {slowLogin, Timeouts{First: 2 * s, Max: 2 * s}, []time.Duration{8 * s}},
		"a caller's timeout covers a login": {slowLogin, Timeouts{First: 5 * s, Max: 5 * s, Strict: true}, []time.Duration{5 * s, 5 * s}},
	} {
		synctest.Test(t, func(t *testing.T) {
			prober := Timed(probeFunc(neverAnswers), c.link, c.timeouts)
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
