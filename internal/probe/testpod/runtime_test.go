package testpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

var (
	errPodRefused    = &criprobe.ServerError{Code: codes.Unknown, Message: "refused"}
	errUnimplemented = &criprobe.ServerError{Code: codes.Unimplemented}
	errNotFound      = &criprobe.ServerError{Code: codes.NotFound, Message: "not found"}
)

// imageState is what the runtime says of its sandbox image.
type imageState int

const (
	imageUnknown imageState = iota
	imagePresent
	imageAbsent
)

// podRuntime is a prober, and the runtime that it finds. It is for a synctest bubble.
type podRuntime struct {
	criprobe.Describer

	notReady         bool
	restarts         int
	socket, instance string
	driver, config   string
	image            imageState

	driverTakes, startTakes, stopTakes, removalTakes, pingTakes time.Duration
	startErr, statusErr, listErr, removeErr                     error
	// lives is how long each pod runs. The last stands for all later ones.
	lives []time.Duration
	// noProcess leaves the process's state out of a pod's status.
	noProcess bool
	// deadProcess is the state of a process that has exited, if not "stopped".
	deadProcess string
	// needsStop refuses to remove a pod that runs. keepsPods only says that it has removed one.
	needsStop, keepsPods bool
	// kubeletFrom is the number of the first pod that a kubelet removes as soon as it has started, or 0.
	kubeletFrom int
	// housekeeping, if set, is a time at which a kubelet stops every pod, as it does in each period from then on.
	housekeeping time.Time
	// trailer stands for a line that follows the ID in crictl's output.
	trailer string

	// container, if set, makes this a containerd that names its sandbox's image.
	container *podContainer

	// before is called with the name of each request for a pod.
	before      func(request string)
	beforeProbe func()
	// The connection is closed, silent or working. A probe replaces one that is closed.
	closed bool
	silent *atomic.Bool
	// downUntil is when the daemon answers a probe again.
	downUntil time.Time

	starts []time.Time
	latest *runtimeapi.PodSandboxConfig
	pods   []*runtimeapi.PodSandbox
	exits  map[string]time.Time
}

func (r *podRuntime) Probe(context.Context) probe.Result {
	if r.beforeProbe != nil {
		r.beforeProbe()
	}
	if time.Now().Before(r.downUntil) {
		return probe.Result{Restarts: r.restarts}.Failed(fault.SocketRefused, "down")
	}
	result := probe.Result{Session: r, Restarts: r.restarts, Unbroken: !r.closed, Instance: r.instance, Socket: endpoint.Endpoint{Path: r.socket}}
	if r.container != nil {
		result.Runtime = criprobe.Containerd
	}
	if r.closed || r.silent == nil {
		r.closed = false
		r.silent = new(atomic.Bool)
	}
	if r.notReady {
		result.Conditions = []probe.Condition{{Type: "NetworkReady"}}
		return result.Failed(fault.RuntimeNotReady, "not ready")
	}
	return result
}

func (r *podRuntime) Reset() { r.closed = true }

// serve returns once a request has had its answer.
func (r *podRuntime) serve(ctx context.Context, request string, takes time.Duration, answer error) error {
	if r.before != nil {
		r.before(request)
	}
	if r.closed {
		return io.EOF
	}
	sleep(ctx, takes)
	if r.silent.Load() {
		<-ctx.Done()
	}
	return errors.Join(ctx.Err(), answer)
}

func (r *podRuntime) Ping(ctx context.Context) {
	sleep(ctx, r.pingTakes)
	if r.silent.Load() {
		<-ctx.Done()
	}
}

func (r *podRuntime) VerboseStatus(context.Context) (criprobe.Status, error) {
	if r.image != imageUnknown {
		return criprobe.Status{Info: map[string]string{"config": `{"sandboxImage": "pause"}`}}, nil
	}
	return criprobe.Status{Info: map[string]string{"config": r.config}}, nil
}

func (r *podRuntime) CgroupDriver(ctx context.Context) (string, error) {
	return r.driver, r.serve(ctx, "driver", r.driverTakes, nil)
}

func (r *podRuntime) HasImage(context.Context, string) (bool, error) {
	return r.image == imagePresent || r.container != nil && r.image != imageAbsent, nil
}

func (r *podRuntime) ListImages(context.Context) ([]*runtimeapi.Image, error) {
	return nil, errUnimplemented
}

func (r *podRuntime) RunPod(ctx context.Context, config *runtimeapi.PodSandboxConfig) (string, error) {
	r.starts = append(r.starts, time.Now())
	r.latest = config
	id := fmt.Sprint("pod", len(r.starts))
	if r.kubeletFrom == 0 || len(r.starts) < r.kubeletFrom { // a pod that fails to start is listed too
		r.pods = append(r.pods, &runtimeapi.PodSandbox{Id: id, CreatedAt: time.Now().UnixNano(), Labels: config.GetLabels(), Annotations: config.GetAnnotations()})
	}
	if err := r.serve(ctx, "run", r.startTakes, r.startErr); err != nil {
		return "", err
	}
	if r.lives != nil {
		r.exitIn(id, r.lives[min(len(r.starts), len(r.lives))-1])
	}
	if !r.housekeeping.IsZero() {
		r.exitIn(id, housekeepingPeriod-time.Since(r.housekeeping)%housekeepingPeriod)
	}
	return cmp.Or(r.trailer, id), nil
}

func (r *podRuntime) exitIn(id string, d time.Duration) {
	if r.exits == nil {
		r.exits = map[string]time.Time{}
	}
	if at, set := r.exits[id]; !set || time.Until(at) > d {
		r.exits[id] = time.Now().Add(d)
	}
}

func (r *podRuntime) runs(id string) bool {
	at, set := r.exits[id]
	return !set || time.Now().Before(at)
}

func (r *podRuntime) index(id string) int {
	return slices.IndexFunc(r.pods, func(pod *runtimeapi.PodSandbox) bool { return pod.GetId() == id })
}

func (r *podRuntime) PodStatus(ctx context.Context, id string) (criprobe.PodStatus, error) {
	err := r.serve(ctx, "status", 0, r.statusErr)
	var image string
	if r.container != nil {
		image = "pause"
	}
	switch {
	case err != nil:
		return criprobe.PodStatus{}, err
	case r.index(id) < 0:
		return criprobe.PodStatus{}, errNotFound
	case r.noProcess:
		return criprobe.PodStatus{Ready: r.runs(id), Image: image}, nil
	case r.runs(id):
		return criprobe.PodStatus{Ready: true, ProcessStatus: "running", Image: image}, nil
	}
	return criprobe.PodStatus{Ready: true, ProcessStatus: cmp.Or(r.deadProcess, "stopped")}, nil // containerd's state lags behind the process's
}

func (r *podRuntime) ListPods(ctx context.Context) ([]*runtimeapi.PodSandbox, error) {
	if err := r.serve(ctx, "list", 0, r.listErr); err != nil {
		return nil, err
	}
	for _, pod := range r.pods {
		if !r.runs(pod.GetId()) {
			pod.State = runtimeapi.PodSandboxState_SANDBOX_NOTREADY
		}
	}
	return slices.Clone(r.pods), nil
}

func (r *podRuntime) StopPod(ctx context.Context, id string, deadline time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	r.exitIn(id, r.stopTakes)
	return r.serve(ctx, "stop", time.Until(r.exits[id]), nil)
}

func (r *podRuntime) RemovePod(ctx context.Context, id string) error {
	err := r.serve(ctx, "remove", r.removalTakes, r.removeErr)
	i := r.index(id)
	switch {
	case err != nil || r.keepsPods:
		return err
	case i < 0:
		return errNotFound
	case r.needsStop && r.runs(id):
		return errPodRefused
	}
	r.pods = slices.Delete(r.pods, i, i+1)
	return nil
}

// once calls f before the first request of that name.
func (r *podRuntime) once(name string, f func()) {
	r.before = func(request string) {
		if request == name {
			r.before = nil
			f()
		}
	}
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
