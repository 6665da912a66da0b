package probe

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

type fakeSSH struct {
	login time.Duration
	check error
}

func (l fakeSSH) Login(context.Context) error {
	time.Sleep(l.login)
	return nil
}

func (l fakeSSH) CheckConnection(context.Context) error { return l.check }

func neverAnswers(ctx context.Context) Result {
	<-ctx.Done()
	return Result{}.Failed(fault.Silent, "no answer")
}

func TestWhoIsBlamedForASilence(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		link   fakeSSH
		strict bool
		want   *fault.Kind
	}{
		"the link answers":            {fakeSSH{login: 4 * s}, false, fault.Silent},
		"the link is dead":            {fakeSSH{check: fault.Newf(fault.SSHUnreachable, "silent")}, false, fault.SSHUnreachable},
		"the login left little time":  {fakeSSH{login: 4 * s}, true, fault.SlowLink},
		"the login left time to tell": {fakeSSH{login: s}, true, fault.Silent},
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
	slowLogin := fakeSSH{login: 3 * s}
	for name, c := range map[string]struct {
		link     SSH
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
				began := time.Now()
				prober.Probe(t.Context())
				took = append(took, time.Since(began))
			}
			if !slices.Equal(took, c.want) {
				t.Errorf("%s: the probes timed out after %v, want %v", name, took, c.want)
			}
		})
	}
}

func TestAToolThatGivesUpJustBeforeTheCallersDeadlineWasCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		givesUp := func(context.Context) Result {
			time.Sleep(75 * time.Millisecond)
			return Result{}.Failed(fault.Silent, "crictl got no answer")
		}
		Timed(probeFunc(givesUp), nil, DefaultTimeouts).Probe(ctx)
		if ctx.Err() == nil {
			t.Error("the probe returned before the deadline, so its silence would replace the cause before it")
		}
	})
}
