package testpod

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Whichever step meets the break, its pod is removed and proves nothing, and a second pod passes.
func TestEveryStepSurvivesABreak(t *testing.T) {
	for mishap, happen := range map[string]func(*podRuntime){
		"a lost connection":   func(r *podRuntime) { r.closed = true },
		"a silent connection": func(r *podRuntime) { r.silent.Store(true) },
		"a restart": func(r *podRuntime) {
			r.closed = true
			r.restarts++
			r.downUntil = time.Now().Add(3 * time.Second)
		},
		"a restart between two commands": func(r *podRuntime) { r.restarts++ },
	} {
		for _, step := range []string{"run", "status", "list", "stop", "remove"} {
			t.Run(mishap+" at "+step, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := &podRuntime{}
					r.once(step, func() { happen(r) })
					began := time.Now()
					podGives(t, New(r).Probe(t.Context()), nil)
					r.has(t, 2, 0)
					if took := time.Since(began); took > 10*time.Second {
						t.Errorf("it took %s", took)
					}
				})
			})
		}
	}
}

func TestAConnectionThatFallsSilentDuringAPullIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{startTakes: 3 * time.Minute}
		r.once("run", func() {
			silent := r.silent
			time.AfterFunc(time.Minute, func() { silent.Store(true) })
			r.once("list", func() { r.startTakes = 0 })
		})
		began := time.Now()
		podGives(t, New(r).Probe(t.Context()), nil)
		if took := time.Since(began); took < time.Minute || took > time.Minute+10*time.Second {
			t.Errorf("it took %s, want a few seconds more than the minute after which the connection fell silent", took)
		}
		r.has(t, 2, 0)
	})
}

func TestADaemonThatIsSlowToAnswerPingsStillPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{startTakes: time.Minute, pingTakes: 8 * time.Second}
		podGives(t, New(r).Probe(t.Context()), nil)
		r.has(t, 2, 0)
	})
}

func TestARefusalByADaemonThatIsStoppingDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{startErr: errPodRefused}
		r.once("remove", func() { r.downUntil = time.Now().Add(time.Minute) })
		podGives(t, New(r).Probe(t.Context()), fault.SocketRefused)
	})
}

func TestAPodIsRemovedWhenItsDaemonComesBackLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{}
		r.once("status", func() {
			r.closed = true
			r.downUntil = time.Now().Add(time.Minute)
		})
		prober := New(r)
		began := time.Now()
		podGives(t, prober.Probe(t.Context()), fault.SocketRefused)
		if took := time.Since(began); took > reconnectFor+time.Second {
			t.Errorf("a dead daemon was reported after %s", took)
		}
		r.has(t, 1, 1)
		time.Sleep(time.Minute)
		podGives(t, prober.Probe(t.Context()), nil)
		r.has(t, 2, 0)
	})
}

func TestAPodIsNotLookedForOnAnotherSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{socket: "/a.sock"}
		r.once("status", func() {
			r.closed = true
			r.socket = "/b.sock"
			r.before = func(request string) { t.Errorf("the other runtime was sent %s", request) }
		})
		podGives(t, New(r).Probe(t.Context()), fault.HungUp)
	})
}

func TestAPodIsRemovedThroughANewConnectionAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := &podRuntime{}
		r.once("status", func() {
			r.silent.Store(true)
			cancel()
		})
		podGives(t, New(r).Probe(ctx), fault.HungUp)
		r.has(t, 1, 0)
	})
}

func TestAPassEndsWithItsConnection(t *testing.T) {
	for name, happen := range map[string]func(*podRuntime){
		"a new connection": func(r *podRuntime) { r.closed = true },
		"a restart":        func(r *podRuntime) { r.restarts++ },
		"another socket":   func(r *podRuntime) { r.socket = "/other.sock" },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &podRuntime{instance: "1"}
				prober := New(r)
				podGives(t, prober.Probe(t.Context()), nil)
				happen(r)
				r.startErr = errPodRefused
				podGives(t, prober.Probe(t.Context()), fault.SandboxFailed)
			})
		})
	}
}

func TestAPassEndsWhenTheDaemonIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{}
		prober := New(r)
		for _, r.notReady = range []bool{false, true, false} {
			prober.Probe(t.Context())
		}
		r.has(t, 2, 0)
	})
}

func TestAConnectionThatIsRoutinelyReplacedCostsFewPods(t *testing.T) {
	for instance, want := range map[string]int{"the same socket": 3, "": 20} {
		synctest.Test(t, func(t *testing.T) {
			r := &podRuntime{instance: instance}
			prober := New(r)
			for range 20 {
				r.closed = true
				podGives(t, prober.Probe(t.Context()), nil)
				time.Sleep(time.Minute)
			}
			r.has(t, want, 0)
		})
	}
}
