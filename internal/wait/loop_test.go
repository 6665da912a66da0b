package wait

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// failing is a target that gives the fault which its function returns.
type failing struct {
	kind    func(context.Context) *fault.Kind
	changed chan struct{}
	resets  int
}

func always(kind *fault.Kind) *failing {
	return &failing{kind: func(context.Context) *fault.Kind { return kind }}
}

func (f *failing) Probe(ctx context.Context) probe.Result {
	return probe.Result{}.Failed(f.kind(ctx), "oops")
}
func (f *failing) Reset()                          { f.resets++ }
func (f *failing) WatchForChange() <-chan struct{} { return f.changed }
func (*failing) Cost() Cost                        { return DialCost }

func limiterFor(endpoints, openFiles int) *Limiter {
	return newLimiter(slices.Repeat([]Cost{DialCost}, endpoints), openFiles)
}

// noDeadline is for a context that is canceled after an hour.
const noDeadline = 0

// attemptTimes polls a target that always has one fault. If restless, the target keeps announcing changes.
func attemptTimes(t *testing.T, deadline time.Duration, kind *fault.Kind, restless bool, config Config) (times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		time.AfterFunc(time.Hour, cancel)
		if deadline != noDeadline {
			var stop context.CancelFunc
			ctx, stop = context.WithTimeout(ctx, deadline)
			defer stop()
		}
		only, began := always(kind), time.Now()
		if restless {
			only.changed = make(chan struct{})
			close(only.changed)
		}
		config.Limiter = limiterFor(1, 1024)
		for result := range Attempts(ctx, only, nil, config) {
			if !result.CutShort {
				times = append(times, time.Since(began))
			}
			if len(times) > 20000 {
				t.Fatal("the loop spins")
			}
		}
	})
	return times
}

func TestWhenARefusedLoginIsTriedAgain(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		deadline time.Duration
		config   Config
		want     []time.Duration
	}{
		"the pause doubles up to a minute":   {240 * s, Config{}, []time.Duration{0, 6 * s, 18 * s, 42 * s, 90 * s, 150 * s, 210 * s, 239 * s}},
		"the last try replaces a late one":   {45 * s, Config{}, []time.Duration{0, 6 * s, 18 * s, 44 * s}},
		"a short deadline has a last try":    {4 * s, Config{}, []time.Duration{0, 3 * s}},
		"a very short one has none":          {s / 2, Config{}, []time.Duration{0}},
		"no deadline":                        {noDeadline, Config{}, []time.Duration{0, 6 * s, 18 * s, 42 * s, 60 * s}},
		"a short backoff does not hasten it": {30 * s, Config{Backoff: Backoff{time.Millisecond, time.Millisecond}}, []time.Duration{0, 6 * s, 18 * s, 29 * s}},
		"nor does failing fast":              {30 * s, Config{FailFast: grace(s)}, []time.Duration{0, 6 * s}},
	} {
		if got := attemptTimes(t, c.deadline, fault.SSHKey, true, c.config); !slices.Equal(got, c.want) {
			t.Errorf("%s: logins at %v, want %v", name, got, c.want)
		}
	}
}

func TestTheLastLoginOnASlowLinkHasTimeToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		var last time.Duration
		slow := &failing{kind: func(context.Context) *fault.Kind {
			last = time.Since(began)
			time.Sleep(3 * time.Second)
			return fault.SSHKey
		}}
		_ = slices.Collect(Attempts(ctx, slow, nil, Config{Limiter: limiterFor(1, 1024)}))
		if last != 50*time.Second {
			t.Errorf("the last login began at %s, want 10 s before the deadline", last)
		}
	})
}

func TestWhenTheLoopGivesUp(t *testing.T) {
	const s, deadline = time.Second, 100 * time.Second
	for _, c := range []struct {
		kind           *fault.Kind
		deadline, want time.Duration
		failFast       *time.Duration
	}{
		{fault.CRIDisabled, deadline, deadline, nil},
		{fault.CRIDisabled, noDeadline, time.Minute, nil},
		{fault.ContainerExited, deadline, 5 * s, nil},
		{fault.ContainerExited, noDeadline, 5 * s, nil},
		{fault.ServiceFailed, deadline, 5 * s, nil},
		{fault.CRIDisabled, deadline, 2 * s, grace(2 * s)},
		{fault.ContainerExited, deadline, 20 * s, grace(20 * s)},
		{fault.ContainerExited, deadline, deadline, grace(Never)},
		{fault.SocketMissing, deadline, deadline, grace(0)},
		{fault.SocketMissing, noDeadline, time.Hour, nil},
	} {
		last := slices.Max(attemptTimes(t, c.deadline, c.kind, false, Config{FailFast: c.failFast}))
		if last > c.want || last < c.want-defaultBackoff.Max {
			t.Errorf("%s with a deadline of %s: the last attempt came at %s, want %s", c.kind.Reason, c.deadline, last, c.want)
		}
	}
}

func TestAReadyRuntimeIsProbedEverySecondUnlessItsResultAsksForSooner(t *testing.T) {
	for within, want := range map[time.Duration]time.Duration{0: time.Second, time.Millisecond: time.Millisecond} {
		pacer := newPacer(Config{Limiter: limiterFor(1, 1024)}, time.Time{})
		pacer.observe(&probe.Result{ProbeWithin: within}, time.Millisecond, 0)
		if pause, _ := pacer.next(Never); pause != want {
			t.Errorf("with ProbeWithin %s it sleeps %s, want %s", within, pause, want)
		}
	}
}

func TestEndlessChangesCauseNoSpinning(t *testing.T) {
	if attempts := len(attemptTimes(t, time.Minute, fault.HungUp, true, Config{})); attempts > 15*60 {
		t.Errorf("it made %d attempts in a minute, want at most 15 a second", attempts)
	}
}

func TestHungEndpointsDoNotHoldBackAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		hung := slices.Repeat([]*failing{{kind: func(ctx context.Context) *fault.Kind {
			<-ctx.Done()
			return fault.Silent
		}}}, 200)
		config := Config{Mode: Once, Limiter: limiterFor(len(hung), 1024)}
		var polls sync.WaitGroup
		for _, each := range hung {
			polls.Go(func() { _ = slices.Collect(Attempts(ctx, each, nil, config)) })
		}
		synctest.Wait()
		answers := always(fault.ServerError)
		if got := slices.Collect(Attempts(ctx, answers, nil, config)); len(got) != 1 || got[0].CutShort {
			t.Errorf("want an attempt within a second, got %+v", got)
		}
		polls.Wait()
	})
}

func TestWithFewOpenFilesAConnectionIsKeptOnlyToSeeRestarts(t *testing.T) {
	for _, c := range []struct {
		kind           *fault.Kind
		keepOpen, kept bool
	}{{fault.Initializing, false, false}, {fault.Initializing, true, true}, {fault.Unstable, false, true}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			only := always(c.kind)
			_ = slices.Collect(Attempts(ctx, only, nil, Config{KeepOpen: c.keepOpen, Limiter: limiterFor(2, spareFiles)}))
			if (only.resets == 0) != c.kept {
				t.Errorf("%s with KeepOpen %t was closed %d times between attempts", c.kind.Reason, c.keepOpen, only.resets)
			}
		})
	}
}

// findsAt is a diagnoser that has something to tell at one time.
type findsAt struct {
	noDiagnoser
	found chan struct{}
}

func (d findsAt) Found() <-chan struct{} { return d.found }

func TestADiagnosisDoesNotGiveUpOnAFaultThatMayBeRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		// After 4 s it is repaired, and its next attempt outlasts the grace period.
		repaired := &failing{kind: func(context.Context) *fault.Kind {
			if time.Since(began) < 4*time.Second {
				return fault.CRIDisabled
			}
			time.Sleep(5 * time.Second)
			return fault.Initializing
		}}
		diagnoser := findsAt{found: make(chan struct{}, 1)}
		time.AfterFunc(7*time.Second, func() { diagnoser.found <- struct{}{} })
		for result := range Attempts(ctx, repaired, diagnoser, Config{FailFast: grace(5 * time.Second), Limiter: limiterFor(1, 1024)}) {
			if result.Final {
				t.Errorf("it gave up after %s on %s", time.Since(began), result.Fault.Kind.Reason)
			}
		}
	})
}

func grace(d time.Duration) *time.Duration { return &d }
