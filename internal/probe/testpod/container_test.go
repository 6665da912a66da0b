package testpod

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// podContainer is how a podRuntime's containers behave. It has one at a time, whose ID is its sandbox's.
type podContainer struct {
	startTakes, cleanUpTakes       time.Duration
	createErr, startErr, statusErr error
	// lives, if not 0, is how long it runs before it exits with exitCode.
	lives    time.Duration
	exitCode int32

	created   int
	startedAt time.Time
}

func (r *podRuntime) CreateContainer(ctx context.Context, podID string, pod *runtimeapi.PodSandboxConfig, config *runtimeapi.ContainerConfig) (string, error) {
	if pod.GetLogDirectory() == "" || config.GetLogPath() == "" {
		panic("a kubelet would clean up this container's log by deleting the files in its own working directory")
	}
	r.container.created++
	if err := r.serve(ctx, "create", 0, r.container.createErr); err != nil {
		return "", err
	}
	return podID, nil
}

func (r *podRuntime) StartContainer(ctx context.Context, id string) error {
	if err := r.serve(ctx, "start", r.container.startTakes, r.container.startErr); err != nil {
		return err
	}
	if !r.runs(id) {
		return errPodRefused
	}
	r.container.startedAt = time.Now()
	return nil
}

func (r *podRuntime) ContainerStatus(ctx context.Context, id string) (criprobe.ContainerStatus, error) {
	c := r.container
	if err := r.serve(ctx, "container status", 0, c.statusErr); err != nil {
		return criprobe.ContainerStatus{}, err
	}
	if r.runs(id) || time.Since(r.exits[id]) < c.cleanUpTakes { // an exit shows only after the pod has been stopped
		return criprobe.ContainerStatus{StartedAt: c.startedAt}, nil
	}
	status := criprobe.ContainerStatus{State: criprobe.ContainerExited, ExitCode: 137, Reason: "Error", StartedAt: c.startedAt, FinishedAt: r.exits[id]}
	if exit := c.startedAt.Add(c.lives); c.lives > 0 && exit.Before(status.FinishedAt) {
		status.ExitCode = c.exitCode
		status.FinishedAt = exit
	}
	return status, nil
}

func TestContainerOutcomes(t *testing.T) {
	const ms, never = time.Millisecond, 24 * time.Hour
	fromShim := &criprobe.ServerError{Code: codes.Unimplemented, Message: "failed to create containerd task: not implemented"}
	denied := &criprobe.ServerError{Code: codes.PermissionDenied, Message: "permission denied"}
	for name, c := range map[string]struct {
		runtime   podRuntime
		container podContainer
		want      *fault.Kind
		// says is in the failure's message or hint, or in the caveat. A pass without it has no caveat.
		says string
		pods int
	}{
		"it runs":                       {pods: 1},
		"it is slow to start":           {container: podContainer{startTakes: time.Minute}, pods: 1},
		"it is slow to stop":            {runtime: podRuntime{stopTakes: 5 * time.Second}, pods: 1},
		"its program ends with 0":       {container: podContainer{lives: ms}, pods: 1},
		"it is not created":             {container: podContainer{createErr: errPodRefused}, want: fault.ContainerFailed, says: "container in it: refused", pods: 3},
		"it is not started":             {container: podContainer{startErr: errPodRefused}, want: fault.ContainerFailed, says: "container in it: refused", pods: 3},
		"it is denied":                  {container: podContainer{startErr: denied}, want: fault.ContainerFailed, says: "permission denied", pods: 3},
		"the shim cannot start it":      {container: podContainer{startErr: fromShim}, want: fault.ContainerFailed, says: "not implemented", pods: 3},
		"its start never ends":          {container: podContainer{startTakes: never}, want: fault.PodStarting, says: "not its container in time", pods: 1},
		"it is killed at once":          {container: podContainer{lives: ms, exitCode: 137}, want: fault.ContainerFailed, says: "code 137: Error", pods: 3},
		"it fails during the stop":      {runtime: podRuntime{stopTakes: 300 * ms}, container: podContainer{lives: 200 * ms, exitCode: 1}, want: fault.ContainerFailed, says: "code 1", pods: 3},
		"its exit is slow to show":      {runtime: podRuntime{stopTakes: 5 * time.Second}, container: podContainer{lives: ms, exitCode: 1}, want: fault.ContainerFailed, pods: 3},
		"its exit shows after the stop": {container: podContainer{cleanUpTakes: time.Second, lives: ms, exitCode: 1}, want: fault.ContainerFailed, pods: 3},
		"its exit never shows":          {container: podContainer{cleanUpTakes: never}, says: "did not show", pods: 1},
		"its status fails":              {container: podContainer{statusErr: errPodRefused}, want: fault.ServerError, pods: 1},

		"the sandbox's program exits meanwhile": {runtime: podRuntime{lives: []time.Duration{100 * ms}}, container: podContainer{startTakes: 200 * ms}, want: fault.SandboxExited, pods: 3},
		"a kubelet stops the first pod":         {runtime: podRuntime{lives: []time.Duration{40 * ms, never}}, pods: 2},
		"a kubelet stops each pod late":         {runtime: podRuntime{lives: []time.Duration{time.Second}}, container: podContainer{startTakes: 3 * time.Second}, says: "a kubelet stops", pods: 3},
		"a kubelet stops each pod that could have had time": {
			runtime: podRuntime{lives: []time.Duration{800 * ms}}, container: podContainer{startTakes: time.Second, startErr: errPodRefused},
			want: fault.PodStarting, says: "a kubelet stops", pods: 3,
		},
		"a stopped pod after a refusal": {
			runtime: podRuntime{lives: []time.Duration{never, time.Second}}, container: podContainer{startTakes: 3 * time.Second, startErr: errPodRefused},
			want: fault.ContainerFailed, pods: 3,
		},

		"a fake without containers": {container: podContainer{createErr: errUnimplemented}, says: "no container was tried", pods: 1},
		"a fake without the start":  {container: podContainer{startErr: errUnimplemented}, says: "no container was tried", pods: 1},
		"a fake without the status": {container: podContainer{statusErr: errUnimplemented}, says: "did not show", pods: 1},
		"the image has gone":        {runtime: podRuntime{image: imageAbsent}, container: podContainer{createErr: errNotFound}, says: "no container was tried", pods: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.runtime.container = &c.container
				result := New(&c.runtime).Probe(t.Context())
				podGives(t, result, c.want)
				said := result.Caveat
				if result.Fault != nil {
					said = result.Fault.Message + "; " + result.Fault.Hint
				}
				if !strings.Contains(said, c.says) || c.want == nil && c.says == "" && said != "" {
					t.Errorf("it says %q, want %q", said, c.says)
				}
				c.runtime.has(t, c.pods, 0)
			})
		})
	}
}

func TestAPassWithoutAnImageSaysThatNoContainerWasTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if result := New(&podRuntime{}).Probe(t.Context()); !result.Ready() || !strings.Contains(result.Caveat, "no container was tried") {
			t.Errorf("got the fault %v and the caveat %q", result.Fault, result.Caveat)
		}
	})
}

func TestNoContainerIsCreatedAfterTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r := &podRuntime{container: &podContainer{}}
		r.once("status", cancel)
		podGives(t, New(r).Probe(ctx), fault.PodStarting)
		r.has(t, 1, 0)
		if r.container.created > 0 {
			t.Error("a container was created")
		}
	})
}

func TestAContainersStepsSurviveALostConnection(t *testing.T) {
	for _, step := range []string{"create", "start", "stop", "container status"} {
		synctest.Test(t, func(t *testing.T) {
			r := &podRuntime{container: &podContainer{}}
			r.once(step, func() { r.closed = true })
			podGives(t, New(r).Probe(t.Context()), nil)
			r.has(t, 2, 0)
		})
	}
}

func TestAKubeletsHousekeepingIsToldFromAContainerThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, noProcess := range []bool{false, true} {
			for start := 10 * time.Millisecond; start < 5*time.Second; start += 130 * time.Millisecond {
				for phase := time.Duration(0); phase < housekeepingPeriod; phase += 70 * time.Millisecond {
					gives := func(container podContainer) *fault.Error {
						r := &podRuntime{noProcess: noProcess, startTakes: start, housekeeping: time.Now().Add(-phase), container: &container}
						ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
						defer cancel()
						for prober := New(r); ; {
							result := prober.Probe(ctx)
							if !fault.Has(result.Fault, fault.PodStarting) || !sleep(ctx, result.ProbeWithin) {
								return result.Fault
							}
						}
					}
					if failure := gives(podContainer{startTakes: start}); failure != nil {
						t.Fatalf("a start of %s, %s after housekeeping, gives %v", start, phase, failure)
					}
					if failure := gives(podContainer{createErr: errPodRefused}); !fault.Has(failure, fault.ContainerFailed) {
						t.Fatalf("with no container, a start of %s, %s after housekeeping, gives %v", start, phase, failure)
					}
				}
			}
		}
	})
}

func TestPodsThatAKubeletStopsDoNotClearAContainersFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &podRuntime{container: &podContainer{startTakes: 3 * time.Second, startErr: errPodRefused}}
		prober := New(r)
		podGives(t, prober.Probe(t.Context()), fault.ContainerFailed)
		time.Sleep(time.Minute)
		r.lives = []time.Duration{time.Second}
		podGives(t, prober.Probe(t.Context()), fault.ContainerFailed)
	})
}
