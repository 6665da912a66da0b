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

// attemptTimes polls for a minute a target that always has one fault. If restless, the target keeps announcing changes.
func attemptTimes(t *testing.T, kind *fault.Kind, restless bool, config Config) (times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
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
			if len(times) > 10000 {
				t.Fatal("the loop spins")
			}
		}
	})
	return times
}

func TestRefusedLoginsAreSixSecondsApart(t *testing.T) {
	for _, config := range []Config{{}, {Backoff: Backoff{time.Millisecond, time.Millisecond}}, {FailFast: grace(time.Second)}} {
		times := attemptTimes(t, fault.SSHKey, true, config)
		if len(times) < 2 {
			t.Errorf("%+v: a refused login was not tried again", config)
		}
		for i := 1; i < len(times); i++ {
			if gap := times[i] - times[i-1]; gap < 6*time.Second {
				t.Fatalf("%+v: a login came %s after a refused one", config, gap)
			}
		}
	}
}

func TestOnlyAPermanentFaultEndsTheLoopAfterItsGrace(t *testing.T) {
	config := Config{FailFast: grace(5 * time.Second)}
	if last := slices.Max(attemptTimes(t, fault.CRIDisabled, false, config)); last != *config.FailFast {
		t.Errorf("with a permanent fault the last attempt came at %s, want %s", last, *config.FailFast)
	}
	if last := slices.Max(attemptTimes(t, fault.SocketMissing, false, config)); last < 59*time.Second {
		t.Errorf("with a missing socket it gave up at %s", last)
	}
}

func TestAReadyRuntimeIsProbedLessOftenOnANode(t *testing.T) {
	for name, test := range map[string]struct {
		commands     int
		within, want time.Duration
	}{
		"on this machine":           {want: time.Second},
		"on a node":                 {commands: 1, want: 2 * time.Second},
		"on a node, checked stable": {commands: 1, within: time.Second, want: time.Second},
	} {
		pacer := newPacer(Config{Limiter: limiterFor(1, 1024)})
		pacer.observe(&probe.Result{ProbeWithin: test.within, Commands: test.commands}, time.Millisecond)
		if pause, _ := pacer.next(Never); pause != test.want {
			t.Errorf("%s: it sleeps %s, want %s", name, pause, test.want)
		}
	}
}

func TestEndlessChangesCauseNoSpinning(t *testing.T) {
	if attempts := len(attemptTimes(t, fault.HungUp, true, Config{})); attempts > 15*60 {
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
	for _, keepOpen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			only := always(fault.Unstable)
			_ = slices.Collect(Attempts(ctx, only, nil, Config{KeepOpen: keepOpen, Limiter: limiterFor(2, spareFiles)}))
			if (only.resets == 0) != keepOpen {
				t.Errorf("with KeepOpen %t, it was closed %d times between attempts", keepOpen, only.resets)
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
