package poll

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
)

// failing is a prober that gives the fault which the function returns.
type failing func(context.Context) *fault.Kind

func (f failing) Probe(ctx context.Context) probe.Result {
	return probe.Result{}.Failed(f(ctx), "oops")
}
func (failing) Close() {}

func (f failing) target() *target.Target {
	return &target.Target{Prober: f, Suspects: func() []string { return nil }, Hooks: target.Hooks{
		Arm: func() {}, Close: func() {}, Commands: func() int64 { return 0 }, Dialing: func() bool { return false },
	}}
}

// attemptTimes polls for a minute a target that always has one fault. If restless, the target keeps announcing changes.
func attemptTimes(t *testing.T, kind *fault.Kind, restless bool, config Config) (times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		only, began := failing(func(context.Context) *fault.Kind { return kind }).target(), time.Now()
		if restless {
			changed := make(chan struct{})
			close(changed)
			only.Changed = changed
		}
		config.Limiter = NewLimiter([]*target.Target{only})
		for result := range Attempts(ctx, only, config) {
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
	for _, config := range []Config{{}, {Backoff: Backoff{time.Millisecond, time.Millisecond}}, {GiveUp: true, Grace: time.Second}} {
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
	config := Config{GiveUp: true, Grace: 5 * time.Second}
	if last := slices.Max(attemptTimes(t, fault.CRIDisabled, false, config)); last != config.Grace {
		t.Errorf("with a permanent fault the last attempt came at %s, want %s", last, config.Grace)
	}
	if last := slices.Max(attemptTimes(t, fault.SocketMissing, false, config)); last < 59*time.Second {
		t.Errorf("with a missing socket it gave up at %s", last)
	}
}

func TestAReadyRuntimeIsProbedLessOftenOnANode(t *testing.T) {
	for name, test := range map[string]struct {
		commands     int64
		within, want time.Duration
	}{
		"on this machine":           {want: time.Second},
		"on a node":                 {commands: 1, want: 2 * time.Second},
		"on a node, checked stable": {commands: 1, within: time.Second, want: time.Second},
	} {
		only := failing(nil).target()
		only.Commands = func() int64 { return test.commands }
		pacer := newPacer(Config{Limiter: NewLimiter([]*target.Target{only})}, only)
		pacer.observe(&probe.Result{ProbeWithin: test.within}, time.Millisecond)
		if pause, _ := pacer.next(forever); pause != test.want {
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
		hung := slices.Repeat([]*target.Target{failing(func(ctx context.Context) *fault.Kind {
			<-ctx.Done()
			return fault.Silent
		}).target()}, 200)
		config := Config{Once: true, Limiter: newLimiter(hung, 1024)}
		var polls sync.WaitGroup
		for _, each := range hung {
			polls.Go(func() { _ = slices.Collect(Attempts(ctx, each, config)) })
		}
		synctest.Wait()
		answers := failing(func(context.Context) *fault.Kind { return fault.ServerError }).target()
		if got := slices.Collect(Attempts(ctx, answers, config)); len(got) != 1 || got[0].CutShort {
			t.Errorf("want an attempt within a second, got %+v", got)
		}
		polls.Wait()
	})
}

// countsCloses is a prober that counts how often its connections are closed.
type countsCloses struct {
	failing
	closes int
}

func (c *countsCloses) Close() { c.closes++ }

func TestWithFewOpenFilesAConnectionIsKeptOnlyToSeeRestarts(t *testing.T) {
	for _, keepOpen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			prober := &countsCloses{failing: func(context.Context) *fault.Kind { return fault.Unstable }}
			only := prober.target()
			only.Prober = prober
			_ = slices.Collect(Attempts(ctx, only, Config{KeepOpen: keepOpen, Limiter: newLimiter([]*target.Target{only, only}, spareDescriptors)}))
			if (prober.closes == 0) != keepOpen {
				t.Errorf("with KeepOpen %t, it was closed %d times between attempts", keepOpen, prober.closes)
			}
		})
	}
}
