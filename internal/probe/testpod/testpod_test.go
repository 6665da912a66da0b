package testpod

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

func TestPodStartsOnceForEachRunOfAReadyDaemon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{}
		prober := New(r)
		for run := range 2 {
			r.restarts, r.notReady = run, true
			podGives(t, prober.Probe(t.Context()), fault.RuntimeNotReady)
			r.has(t, run, 0)
			r.notReady = false
			for range 3 {
				podGives(t, prober.Probe(t.Context()), nil)
				time.Sleep(time.Minute)
			}
			r.has(t, run+1, 0)
		}
	})
}

func TestFailedPodsAreFarApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{startErr: errPodRefused}
		prober := New(r)
		for range 400 {
			before := len(r.starts)
			result := prober.Probe(t.Context())
			if podGives(t, result, fault.SandboxFailed); result.Stale != (len(r.starts) == before) {
				t.Fatalf("Stale is %t after %d new pods", result.Stale, len(r.starts)-before)
			}
			time.Sleep(min(100*time.Millisecond, result.ProbeWithin))
		}
		var gaps []time.Duration
		for i, start := range r.starts[1:] {
			gaps = append(gaps, start.Sub(r.starts[i]))
		}
		if got, want := fmt.Sprint(gaps), "[1s 2s 4s 8s 10s 10s]"; got != want {
			t.Errorf("the pods were %s apart, want %s", got, want)
		}
		r.has(t, 7, 0)
	})
}

func TestPodOutcomes(t *testing.T) {
	const (
		never = 24 * time.Hour
		// glance and stare are the shortest waits for a sandbox to die, with and without word of its process.
		glance = 30 * time.Millisecond
		stare  = 500 * time.Millisecond
		// pause comes before a third pod.
		pause = housekeepingPeriod / 2
		// refusals is how long a refused removal is repeated.
		refusals = refusalGrace + removalPause
	)
	for name, c := range map[string]struct {
		runtime        podRuntime
		cancelAt, ends time.Duration
		want           *fault.Kind
		caveat         bool
		pods           int
		left           int
	}{
		"a healthy containerd":            {ends: glance},
		"a slow pull":                     {runtime: podRuntime{startTakes: 3 * time.Minute}, ends: 3*time.Minute + longestWatch},
		"a pull that never ends":          {runtime: podRuntime{startTakes: never, image: imageAbsent}, ends: 4 * time.Minute, want: fault.PodPulling},
		"a start that never ends":         {runtime: podRuntime{startTakes: never, image: imagePresent}, ends: 4 * time.Minute, want: fault.PodStarting},
		"a refusal with no image":         {runtime: podRuntime{startErr: errPodRefused, image: imageAbsent}, want: fault.SandboxImage},
		"a start that outlasts the wait":  {runtime: podRuntime{startTakes: 2 * time.Second}, cancelAt: time.Second, ends: 2*time.Second + longestWatch},
		"a refusal after the wait":        {runtime: podRuntime{startTakes: 2 * time.Second, startErr: errPodRefused}, cancelAt: time.Second, ends: 2 * time.Second, want: fault.SandboxFailed},
		"a cancelled pull":                {runtime: podRuntime{startTakes: never}, cancelAt: time.Second, ends: 6 * time.Second, want: fault.PodStarting},
		"a cancelled pull and no removal": {runtime: podRuntime{startTakes: never, removalTakes: never}, cancelAt: time.Second, ends: 11 * time.Second, want: fault.PodStarting, left: 1},

		"a process that exits":             {runtime: podRuntime{lives: []time.Duration{glance}}, ends: 3*glance + pause, want: fault.SandboxExited, pods: 3},
		"a process that is being deleted":  {runtime: podRuntime{deadProcess: "unknown", lives: []time.Duration{glance}}, ends: 3*glance + pause, want: fault.SandboxExited, pods: 3},
		"a process that was deleted":       {runtime: podRuntime{deadProcess: "deleted", lives: []time.Duration{glance}}, ends: 3*glance + pause, want: fault.SandboxExited, pods: 3},
		"a process that exits when loaded": {runtime: podRuntime{startTakes: time.Second, lives: []time.Duration{stare}}, ends: 3*(time.Second+stare) + pause, want: fault.SandboxExited, pods: 3},
		"a sandbox that exits":             {runtime: podRuntime{noProcess: true, lives: []time.Duration{stare}}, ends: 3*stare + pause, want: fault.SandboxExited, pods: 3},
		"an exit that only the list shows": {runtime: podRuntime{statusErr: errUnimplemented, lives: []time.Duration{stare}}, ends: 3*stare + pause, want: fault.SandboxExited, pods: 3},
		"a kubelet stops the first":        {runtime: podRuntime{lives: []time.Duration{glance, never}}, ends: 2 * glance, pods: 2},
		"a kubelet removes each":           {runtime: podRuntime{kubeletFrom: 1}, ends: 3*stare + pause, caveat: true, pods: 3},
		"a kubelet removes a dead one":     {runtime: podRuntime{kubeletFrom: 2, lives: []time.Duration{glance}}, ends: glance + 2*stare + pause, want: fault.SandboxExited, pods: 3},
		"a fake that keeps no pods":        {runtime: podRuntime{kubeletFrom: 1, statusErr: errUnimplemented}, ends: stare, caveat: true},
		"a fake that only starts pods":     {runtime: podRuntime{statusErr: errUnimplemented, listErr: errUnimplemented}, ends: stare, caveat: true},
		"a fake with a broken list":        {runtime: podRuntime{statusErr: errUnimplemented, listErr: errPodRefused}, ends: stare, caveat: true},
		"a watch that outlasts the wait":   {runtime: podRuntime{noProcess: true, startTakes: time.Second}, cancelAt: time.Second / 2, ends: time.Second + stare, want: fault.PodStarting},
		"no list of pods":                  {runtime: podRuntime{listErr: errPodRefused}, ends: glance},
		"neither status nor list":          {runtime: podRuntime{statusErr: errPodRefused, listErr: errPodRefused}, ends: stare, want: fault.ServerError},

		"a stop that ignores SIGTERM":   {runtime: podRuntime{stopTakes: 10 * time.Second}, ends: glance + stopDeadline},
		"a removal that needs the stop": {runtime: podRuntime{stopTakes: 6 * time.Second, needsStop: true}, ends: glance + 6*time.Second},
		"a slow removal":                {runtime: podRuntime{removalTakes: 11 * time.Second}, ends: glance + 11*time.Second},
		"a removal that never ends":     {runtime: podRuntime{removalTakes: never}, ends: glance + removeLimit, want: fault.HungUp, left: 1},
		"a refused removal":             {runtime: podRuntime{removeErr: errPodRefused}, ends: glance + refusals, want: fault.SandboxFailed, left: 1},
		"a removal that does nothing":   {runtime: podRuntime{keepsPods: true}, ends: glance + refusals, want: fault.SandboxFailed, left: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if c.cancelAt > 0 {
					time.AfterFunc(c.cancelAt, cancel)
				}
				began := time.Now()
				result := New(&c.runtime).Probe(ctx)
				podGives(t, result, c.want)
				if strings.Contains(result.Caveat, "did not show") != c.caveat {
					t.Errorf("the caveat is %q, want the pod unseen: %t", result.Caveat, c.caveat)
				}
				if took := time.Since(began); took != c.ends {
					t.Errorf("it ended after %s, want %s", took, c.ends)
				}
				c.runtime.has(t, max(c.pods, 1), c.left)
			})
		})
	}
}

func TestPodKeepsItsCauseWhenTheWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{startErr: errPodRefused}
		prober := New(r)
		prober.Probe(t.Context())
		time.Sleep(time.Second)
		r.startTakes = time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		podGives(t, prober.Probe(ctx), fault.SandboxFailed)
		podGives(t, New(r).Probe(ctx), fault.PodStarting)
		r.has(t, 2, 0)
	})
}

func TestNoPodStartsAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{driverTakes: 2 * time.Second}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		podGives(t, New(r).Probe(ctx), fault.PodStarting)
		r.has(t, 0, 0)
	})
}

func TestPodsDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{removeErr: errPodRefused}
		prober := New(r)
		for range 3 {
			result := prober.Probe(t.Context())
			if podGives(t, result, fault.SandboxFailed); !strings.Contains(result.Fault.Message, criprobe.TestPodLabel) {
				t.Errorf("the message does not name the label: %s", result.Fault.Message)
			}
			time.Sleep(time.Minute)
		}
		r.has(t, 1, 1)
		r.removeErr = nil
		podGives(t, prober.Probe(t.Context()), nil)
		r.has(t, 2, 0)
	})
}

func TestAnotherCallersPodIsRemovedOnlyAfterItsLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{removeErr: errPodRefused}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		New(r).Probe(ctx)
		r.removeErr = nil

		time.Sleep(time.Minute + afterWait/2) // its caller might still be removing it
		podGives(t, New(r).Probe(t.Context()), nil)
		r.has(t, 2, 1)
		r.startErr = errPodRefused // with no ID, a caller has to tell its own pod by the label
		podGives(t, New(r).Probe(t.Context()), fault.SandboxFailed)
		r.has(t, 3, 1)

		r.startErr = nil
		time.Sleep(afterWait)
		podGives(t, New(r).Probe(t.Context()), nil)
		r.has(t, 4, 0)
	})
}

func TestPodSuitsTheCgroupDriver(t *testing.T) {
	const config = `{"containerd": {"defaultRuntimeName": "runc", "runtimes": {"runc": {"options": {"SystemdCgroup": %t}}}}}`
	for _, c := range []struct{ driver, config, want string }{
		{"systemd", "", "/system.slice"},
		{"cgroupfs", "", ""},
		{"", fmt.Sprintf(config, true), "/system.slice"},
		{"", fmt.Sprintf(config, false), ""},
	} {
		r := &podRuntime{driver: c.driver, config: c.config}
		synctest.Test(t, func(t *testing.T) { podGives(t, New(r).Probe(t.Context()), nil) })
		linux := r.latest.GetLinux()
		if linux.GetCgroupParent() != c.want || linux.GetSecurityContext().GetNamespaceOptions().GetNetwork() != runtimeapi.NamespaceMode_NODE {
			t.Errorf("%+v: want that parent and the host's network, got %v", c, linux)
		}
	}
}

func TestAPodIsRemovedThoughItsIDWasMisread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := &podRuntime{trailer: "Connection to node closed."}
		podGives(t, New(runtime).Probe(t.Context()), nil)
		runtime.has(t, 1, 0)
	})
}

func TestAKubeletsHousekeepingIsToldFromASandboxThatDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, noProcess := range []bool{false, true} {
			for start := 10 * time.Millisecond; start < 5*time.Second; start += 130 * time.Millisecond {
				for phase := time.Duration(0); phase < housekeepingPeriod; phase += 70 * time.Millisecond {
					healthy := &podRuntime{noProcess: noProcess, startTakes: start, housekeeping: time.Now().Add(-phase)}
					if result := New(healthy).Probe(t.Context()); !result.Ready() {
						t.Fatalf("a start of %s, %s after housekeeping, gives %v", start, phase, result.Fault)
					}
				}
				dying := &podRuntime{noProcess: true, startTakes: start, lives: []time.Duration{450 * time.Millisecond}}
				podGives(t, New(dying).Probe(t.Context()), fault.SandboxExited)
			}
		}
	})
}

func TestAPodThatWasNeverSeenDoesNotPassAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		r := &podRuntime{kubeletFrom: 1}
		r.once("list", cancel)
		podGives(t, New(r).Probe(ctx), fault.PodStarting)
	})
}

func TestALeftoverIsNamedAndRemovedBeforeTheDaemonIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{startErr: errPodRefused, removeErr: errPodRefused}
		prober := New(r)
		expect := func(want *fault.Kind, left int) {
			t.Helper()
			result := prober.Probe(t.Context())
			podGives(t, result, want)
			r.has(t, 1, left)
			if strings.Count(result.Fault.Message, criprobe.TestPodLabel) != left {
				t.Errorf("with %d pods left, the message is: %s", left, result.Fault.Message)
			}
		}
		expect(fault.SandboxFailed, 1)
		r.notReady = true
		expect(fault.RuntimeNotReady, 1)
		r.removeErr = nil
		expect(fault.RuntimeNotReady, 1) // a refused removal is not repeated at every probe
		time.Sleep(longestPodPause)
		expect(fault.RuntimeNotReady, 0)
	})
}
