package testpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/cri"
)

// podRuntime is a prober, and the runtime that it finds. It is for a synctest bubble.
type podRuntime struct {
	probe.Session

	notReady                     bool
	restarts                     int
	driver, config               string
	driverTakes                  time.Duration
	startTakes, removalTakes     time.Duration
	startErr, listErr, removeErr error
	// kubelet removes each pod as soon as it has started.
	kubelet bool
	// trailer stands for a line that follows the ID in crictl's output.
	trailer string

	starts []time.Time
	latest *runtimeapi.PodSandboxConfig
	pods   []*runtimeapi.PodSandbox
}

var errPodRefused = &cri.ServerError{Code: codes.Unknown, Message: "refused"}

func (r *podRuntime) Probe(context.Context) probe.Result {
	result := probe.Result{Session: r, Restarts: r.restarts}
	if r.notReady {
		return result.Failed(fault.RuntimeNotReady, "not ready")
	}
	return result
}

func (r *podRuntime) Reset() {}

func (r *podRuntime) VerboseStatus(context.Context) (cri.Status, error) {
	return cri.Status{Info: map[string]string{"config": r.config}}, nil
}

func (r *podRuntime) CgroupDriver(ctx context.Context) (string, error) {
	return r.driver, workFor(ctx, r.driverTakes)
}

func (r *podRuntime) ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	if err := errors.Join(ctx.Err(), r.listErr); err != nil {
		return nil, err
	}
	return slices.Clone(r.pods), nil
}

func (r *podRuntime) RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	r.starts, r.latest = append(r.starts, time.Now()), config
	id := fmt.Sprint("pod", len(r.starts))
	if !r.kubelet { // a pod that fails to start is listed too
		r.pods = append(r.pods, &runtimeapi.PodSandbox{Id: id, CreatedAt: time.Now().UnixNano(), Labels: config.GetLabels(), Annotations: config.GetAnnotations()})
	}
	if err := errors.Join(workFor(ctx, r.startTakes), r.startErr); err != nil {
		return "", err
	}
	return cmp.Or(r.trailer, id), nil
}

func (r *podRuntime) RemovePod(ctx context.Context, id string) error {
	if err := errors.Join(workFor(ctx, r.removalTakes), r.removeErr); err != nil {
		return err
	}
	i := slices.IndexFunc(r.pods, func(pod *runtimeapi.PodSandbox) bool { return pod.GetId() == id })
	if i < 0 {
		return &cri.ServerError{Code: codes.NotFound, Message: "not found"}
	}
	r.pods = slices.Delete(r.pods, i, i+1)
	return nil
}

func workFor(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (r *podRuntime) has(t *testing.T, started, left int) {
	t.Helper()
	if len(r.starts) != started || len(r.pods) != left {
		t.Errorf("%d pods were started and %d are left, want %d and %d", len(r.starts), len(r.pods), started, left)
	}
}

// podGives checks the kind of a result's fault, which is nil for ready.
func podGives(t *testing.T, result probe.Result, want *fault.Kind) {
	t.Helper()
	if want == nil && !result.Ready() || want != nil && (result.Ready() || result.Fault.Kind != want) {
		t.Fatalf("got the fault %v, want the kind %v", result.Fault, want)
	}
}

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
			if podGives(t, result, fault.SandboxFailed); result.Repeated != (len(r.starts) == before) {
				t.Fatalf("Repeated is %t after %d new pods", result.Repeated, len(r.starts)-before)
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
	const never = 24 * time.Hour
	for name, c := range map[string]struct {
		runtime        podRuntime
		cancelAt, ends time.Duration
		want           *fault.Kind
		left           int
	}{
		"a slow pull":                     {runtime: podRuntime{startTakes: 3 * time.Minute}, cancelAt: never, ends: 3 * time.Minute},
		"a pull that never ends":          {runtime: podRuntime{startTakes: never}, cancelAt: never, ends: 4 * time.Minute, want: fault.PodStarting},
		"a start that outlasts the wait":  {runtime: podRuntime{startTakes: 2 * time.Second}, cancelAt: time.Second, ends: 2 * time.Second},
		"a refusal after the wait":        {runtime: podRuntime{startTakes: 2 * time.Second, startErr: errPodRefused}, cancelAt: time.Second, ends: 2 * time.Second, want: fault.SandboxFailed},
		"a cancelled pull":                {runtime: podRuntime{startTakes: never}, cancelAt: time.Second, ends: 6 * time.Second, want: fault.PodStarting},
		"a cancelled pull and no removal": {runtime: podRuntime{startTakes: never, removalTakes: never}, cancelAt: time.Second, ends: 11 * time.Second, want: fault.PodStarting, left: 1},
		"a removal that never ends":       {runtime: podRuntime{removalTakes: never}, cancelAt: never, ends: 10 * time.Second, want: fault.HungUp, left: 1},
		"a refused removal":               {runtime: podRuntime{removeErr: errPodRefused}, cancelAt: never, want: fault.PodNotRemoved, left: 1},
		"a kubelet removes it first":      {runtime: podRuntime{kubelet: true}, cancelAt: never},
		"no list of pods":                 {runtime: podRuntime{listErr: errPodRefused}, cancelAt: never},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer time.AfterFunc(c.cancelAt, cancel).Stop()
				began := time.Now()
				podGives(t, New(&c.runtime).Probe(ctx), c.want)
				if took := time.Since(began); took != c.ends {
					t.Errorf("it ended after %s, want %s", took, c.ends)
				}
				c.runtime.has(t, 1, c.left)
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
			if podGives(t, result, fault.PodNotRemoved); !strings.Contains(result.Fault.Message, cri.TestPodLabel) {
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

		time.Sleep(time.Minute + cleanUpTimeout) // its caller might still be removing it
		podGives(t, New(r).Probe(t.Context()), nil)
		r.has(t, 2, 1)
		r.startErr = errPodRefused // with no ID, a caller has to tell its own pod by the label
		podGives(t, New(r).Probe(t.Context()), fault.SandboxFailed)
		r.has(t, 3, 1)

		r.startErr = nil
		time.Sleep(cleanUpTimeout)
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
		podGives(t, New(r).Probe(t.Context()), nil)
		linux := r.latest.GetLinux()
		if linux.GetCgroupParent() != c.want || linux.GetSecurityContext().GetNamespaceOptions().GetNetwork() != runtimeapi.NamespaceMode_NODE {
			t.Errorf("%+v: want that parent and the host's network, got %v", c, linux)
		}
	}
}

func TestAPodIsRemovedThoughItsIDWasMisread(t *testing.T) {
	runtime := &podRuntime{trailer: "Connection to node closed."}
	podGives(t, New(runtime).Probe(t.Context()), nil)
	runtime.has(t, 1, 0)
}
