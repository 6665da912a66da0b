package diagnose

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
)

func TestANewSymptomEndsADiagnosisExceptInACrashLoop(t *testing.T) {
	for restarts, stands := range []bool{false, true} {
		d := NewDiagnoser(t.Context(), Config{Suspects: func() []string { return []string{"/x.sock"} }})
		d.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.SocketMissing}}, time.Now())
		d.diagnosis = Diagnosis{Dead: true, Restarts: restarts}
		d.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.Silent}}, time.Now())
		d.Close()
		if d.diagnosis.Dead != stands {
			t.Errorf("after %d restarts, got %+v", restarts, d.diagnosis)
		}
	}
}

// watched is a diagnoser of containerd's socket on a node whose script prints output. It records each look.
type watched struct {
	*Diagnoser
	times    []time.Duration
	logFiles []string
}

func watch(ctx context.Context, config Config, output string) *watched {
	w := &watched{}
	began := time.Now()
	config.Suspects = func() []string { return []string{containerdSocket} }
	config.Node = node.Remote(func(_ context.Context, argv ...string) (node.Output, error) {
		w.times = append(w.times, time.Since(began))
		w.logFiles = append(w.logFiles, argv[len(argv)-2])
		return node.Output{Stdout: output}, nil
	})
	w.Diagnoser = NewDiagnoser(ctx, config)
	return w
}

// sees reports one failed attempt, and lets time pass.
func (w *watched) sees(kind *fault.Kind, then time.Duration) *probe.Result {
	result := &probe.Result{Fault: &fault.Error{Kind: kind}}
	w.Observe(result, time.Now())
	time.Sleep(then)
	synctest.Wait()
	w.Explain(result)
	return result
}

func TestOnlyTheDaemonsOwnFailuresAreDiagnosed(t *testing.T) {
	for kind, want := range map[*fault.Kind]bool{
		fault.SandboxFailed: true, fault.RuntimeNotReady: true, fault.Initializing: true, fault.CRIDisabled: true,
		fault.Unstable: false, fault.Unreachable: false, fault.SocketForbidden: false, fault.FoundDocker: false,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := watch(t.Context(), Config{}, "")
			w.sees(kind, 3*time.Second)
			w.Close()
			if got := len(w.times) > 0; got != want {
				t.Errorf("%s: diagnosed is %t, want %t", kind.Reason, got, want)
			}
		})
	}
}

func TestALateNetworkIsDiagnosedOnlyAfterLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{}, "")
		w.sees(fault.NetworkNotReady, 25*time.Second)
		w.Close()
		if want := []time.Duration{diagnoseNetworkAfter}; !slices.Equal(w.times, want) {
			t.Errorf("the node was asked at %v, want %v", w.times, want)
		}
	})
}

func TestALiveDaemonsLogIsAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{}, bareNode("absent "+containerdSocket, proc(60, "containerd", 1, 990), section("log 60 /job.out", stamp(995), "x")))
		w.sees(fault.SocketMissing, 8*time.Second)
		w.Close()
		if want := []string{"", "/job.out"}; !slices.Equal(w.logFiles, want) {
			t.Errorf("the looks named the logs %q, want %q", w.logFiles, want)
		}
	})
}

func TestAnObstacleOutlivesItsDaemon(t *testing.T) {
	const absent, exited = "absent " + containerdSocket, "containerd is not running, and the log /out says: gave up"
	starting := bareNode(absent, proc(60, "containerd", 1, 990))
	blocked := bareNode(absent, proc(60, "containerd", 1, 990, "waits rpc_wait"))
	gone := bareNode(absent, section("log named /out", stamp(999), "level=fatal msg=\"gave up\""))
	const ready = ""
	for name, c := range map[string]struct {
		looks []string
		cause string
	}{
		"it gave up": {
			[]string{blocked, gone, gone},
			exited + " (before it exited: containerd (PID 60) is starting: it is blocked in the kernel, in rpc_wait)",
		},
		"it got past it": {[]string{blocked, starting, gone}, exited},
		"it was ready":   {[]string{blocked, ready, gone}, exited},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := watch(t.Context(), Config{LogFile: "/out"}, "")
			defer w.Close()
			for _, output := range c.looks {
				if output == ready {
					w.Observe(&probe.Result{}, time.Now())
					continue
				}
				w.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.SocketMissing}}, time.Now())
				w.receive(&look{sockets: []string{containerdSocket}, began: time.Now(), stdout: output})
			}
			if w.diagnosis.Cause != c.cause {
				t.Errorf("%s:\nwant %q\n got %q", name, c.cause, w.diagnosis.Cause)
			}
		})
	}
}

func TestANodeWithNothingToTellIsAskedOnceMoreBeforeTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		w := watch(ctx, Config{}, section("no-systemd"))
		w.sees(fault.SocketMissing, 19*time.Second)
		w.Close()
		if want := []time.Duration{2 * time.Second, 17 * time.Second}; !slices.Equal(w.times, want) {
			t.Errorf("the node was asked at %v, want %v", w.times, want)
		}
	})
}

func TestAPodThatHangsIsDiagnosedDuringItsAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{TestPod: true}, bareNode("present "+containerdSocket, proc(60, "containerd", 1, 200, "waits rpc_wait")))
		defer w.Close()
		time.Sleep(time.Minute)
		if d := w.sees(fault.PodStarting, 0).Diagnosis; d == nil || d.Cause == "" {
			t.Errorf("got %+v after looks at %v", d, w.times)
		}
	})
}

func TestADaemonThatAnswersAfterACrashLoopIsNotDead(t *testing.T) {
	d := NewDiagnoser(t.Context(), Config{Suspects: func() []string { return []string{"/x.sock"} }, FailOnDeadService: true})
	defer d.Close()
	d.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.SocketMissing}}, time.Now())
	d.latest = &look{}
	d.diagnosis = Diagnosis{Dead: true, Restarts: 5}
	result := probe.Result{API: "cri", Fault: &fault.Error{Kind: fault.NetworkNotReady}}
	d.Observe(&result, time.Now())
	d.Explain(&result)
	if result.Fault.Kind != fault.NetworkNotReady {
		t.Errorf("got %s, want the daemon's own answer", result.Fault.Kind.Reason)
	}
}
