package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/criconfig"
	"github.com/runtimewait/runtimewait/internal/fault"
)

const (
	podLabel = "runtimewait/test-pod"
	// ownerLabel tells one caller's pods from another's.
	ownerLabel = "runtimewait/owner"
	// lifetimeAnnotation says by when, after its creation, a pod's caller will have removed it unless it was killed.
	lifetimeAnnotation = "runtimewait/lifetime"

	// startTimeout is the kubelet's for RunPodSandbox, which includes the pull.
	startTimeout = 4 * time.Minute
	// cleanUpTimeout is all the time that a test pod may take after the wait's context has ended.
	cleanUpTimeout = 10 * time.Second
	// A host loses kernel memory to each short-lived container, so failed pods are far apart.
	firstPodPause, longestPodPause = time.Second, 10 * time.Second
)

type testPod struct {
	prober Prober
	owner  string

	// passed is the daemon on which a pod has started and been removed.
	passed *daemonRun
	// failure is the latest pod's. No other starts before retryAt.
	failure *fault.Error
	pause   time.Duration
	retryAt time.Time
	// leftover says that a pod of this prober's may still exist.
	leftover bool
}

type daemonRun struct {
	address  string
	restarts int
}

// TestPod holds "ready" back until a pod sandbox has started and been removed. prober has to probe over CRI.
func TestPod(prober Prober) Prober {
	return &testPod{prober: prober, owner: strings.ToLower(rand.Text())}
}

func (p *testPod) Probe(ctx context.Context) Result {
	result := p.prober.Probe(ctx)
	daemon := daemonRun{result.Socket.Address(), result.Restarts}
	if !result.Ready() || p.passed != nil && *p.passed == daemon {
		return result
	}
	if result.Repeated = time.Now().Before(p.retryAt) || ctx.Err() != nil; !result.Repeated {
		failure := p.try(ctx, result)
		if failure == nil {
			p.passed, p.failure, p.pause = &daemon, nil, 0
			return result
		}
		if ctx.Err() == nil {
			p.failure, p.pause = failure, min(max(2*p.pause, firstPodPause), longestPodPause)
			p.retryAt = time.Now().Add(p.pause)
		} else if failure.Kind == fault.PodNotRemoved {
			p.failure = failure
		}
	}
	result.Fault = cmp.Or(p.failure, fault.Newf(fault.PodStarting, "%s had not started the test pod when the wait ended; it may be pulling the sandbox image", result.Title()))
	result.ProbeWithin = min(cmp.Or(result.ProbeWithin, longestPodPause), max(time.Until(p.retryAt), time.Millisecond))
	return result
}

func (p *testPod) Close() { p.prober.Close() }

// try starts one pod and removes it.
func (p *testPod) try(ctx context.Context, ready Result) *fault.Error {
	// Cancelling a start that is under way can leave a shim behind, so it gets half of the time for cleaning up.
	starting, stopStarting := outlive(ctx, cleanUpTimeout/2, startTimeout)
	defer stopStarting()
	cleaning, stopCleaning := outlive(ctx, cleanUpTimeout, forever)
	defer stopCleaning()

	if p.leftover {
		if failure := p.cleanUp(cleaning, ready, ""); failure != nil {
			return failure
		}
	}
	config := p.config(ctx, cgroupParent(ctx, ready.cri))
	if ctx.Err() != nil {
		return fault.From(ctx.Err(), fault.Unfinished)
	}
	id, err := ready.cri.runPod(starting, config)
	notRemoved := p.cleanUp(cleaning, ready, id)
	switch {
	case err != nil && starting.Err() != nil:
		return fault.Newf(fault.PodStarting, "%s did not start the test pod within %s; it may be pulling the sandbox image", ready.Title(), startTimeout)
	case err != nil:
		return explainPodFailure(ready, err)
	}
	return notRemoved
}

const forever = 100 * 365 * 24 * time.Hour

// outlive returns a context that ends grace after parent does, and at the latest after limit.
func outlive(parent context.Context, grace, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := WithLimit(context.WithoutCancel(parent), limit)
	detach := context.AfterFunc(parent, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		detach()
		cancel()
	}
}

func (p *testPod) config(ctx context.Context, cgroupParent string) *runtimeapi.PodSandboxConfig {
	lifetime := startTimeout
	if deadline, ok := ctx.Deadline(); ok {
		lifetime = min(lifetime, time.Until(deadline).Truncate(time.Second)+time.Second)
	}
	uid := strings.ToLower(rand.Text())
	return &runtimeapi.PodSandboxConfig{
		Metadata:    &runtimeapi.PodSandboxMetadata{Name: "runtimewait-test-pod", Namespace: "runtimewait", Uid: uid},
		Labels:      map[string]string{podLabel: "true", ownerLabel: p.owner},
		Annotations: map[string]string{lifetimeAnnotation: (lifetime + cleanUpTimeout).String()},
		Linux: &runtimeapi.LinuxPodSandboxConfig{
			CgroupParent: cgroupParent,
			// A CNI plugin such as Calico rejects a pod that the API server does not know.
			SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE}},
		},
	}
}

// cgroupParent is empty for cgroupfs, where the runtime has a parent of its own. With systemd, runc needs a slice.
func cgroupParent(ctx context.Context, runtime criRuntime) string {
	ctx, cancel := WithLimit(ctx, cleanUpTimeout)
	defer cancel()
	driver, _ := runtime.cgroupDriver(ctx) // a runtime that cannot tell has its config
	if driver == "" {
		status, _ := runtime.verboseStatus(ctx) // without it, the pod's own failure says what is wrong
		if config, err := criconfig.Parse(status.Info); err == nil && config.UsesSystemd() {
			driver = "systemd"
		}
	}
	if driver == "systemd" {
		return "/system.slice"
	}
	return ""
}

// cleanUp removes this prober's pods, among them id if that is not "", and those that killed callers have left.
func (p *testPod) cleanUp(ctx context.Context, ready Result, id string) *fault.Error {
	ctx, cancel := WithLimit(ctx, cleanUpTimeout)
	defer cancel()
	pods, err := ready.cri.listPods(ctx)
	var own []string
	var nodeTime time.Time // the node's clock counts, which its newest pod shows
	for _, pod := range pods {
		if pod.GetLabels()[ownerLabel] == p.owner {
			own, nodeTime = append(own, pod.GetId()), time.Unix(0, pod.GetCreatedAt())
		}
	}
	if err != nil && id != "" {
		own, err = []string{id}, nil
	}
	for _, id := range own {
		err = errors.Join(err, remove(ctx, ready.cri, id))
	}
	for _, pod := range pods {
		lifetime, invalid := time.ParseDuration(pod.GetAnnotations()[lifetimeAnnotation])
		if invalid == nil && !slices.Contains(own, pod.GetId()) && nodeTime.After(time.Unix(0, pod.GetCreatedAt()).Add(lifetime)) {
			_ = ready.cri.removePod(ctx, pod.GetId()) // it says nothing about the runtime now, and the next caller will try too
		}
	}
	switch p.leftover = err != nil; {
	case err == nil:
		return nil
	case serverError(err) == nil:
		return explainPodFailure(ready, err)
	}
	return fault.Newf(fault.PodNotRemoved, "%s could not remove the test pod, which has the label %s: %s", ready.Title(), podLabel, trimRuntimeError(serverError(err).Message))
}

// remove succeeds for a pod that a kubelet has removed first.
func remove(ctx context.Context, runtime criRuntime, id string) error {
	err := runtime.removePod(ctx, id)
	if err != nil {
		pods, listErr := runtime.listPods(ctx)
		if listErr == nil && !slices.ContainsFunc(pods, func(pod *runtimeapi.PodSandbox) bool { return pod.GetId() == id }) {
			return nil
		}
	}
	return err
}
