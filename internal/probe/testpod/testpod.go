// Package testpod holds "ready" back until the runtime has started a pod sandbox.
package testpod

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
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/cri"
)

const (
	// ownerLabel tells one caller's pods from another's.
	ownerLabel = "runtimewait/owner"
	// lifetimeAnnotation says by when, after its creation, a pod's caller will have removed it unless it was killed.
	lifetimeAnnotation = "runtimewait/lifetime"

	// startTimeout is the kubelet's for RunPodSandbox, which includes the pull.
	startTimeout = 4 * time.Minute
	// cleanUpTimeout is all the time that a test pod may take after the wait's context has ended.
	cleanUpTimeout = 10 * time.Second
	// startGrace is the part of that in which a start may finish, since cancelling one can leave a shim behind.
	startGrace = cleanUpTimeout / 2
	// A host loses kernel memory to each short-lived container, so failed pods are far apart.
	firstPodPause, longestPodPause = time.Second, 10 * time.Second
)

type testPod struct {
	prober probe.Prober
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

// New holds "ready" back until a pod sandbox has started and been removed. prober has to probe over CRI.
func New(prober probe.Prober) probe.Prober {
	return &testPod{prober: prober, owner: strings.ToLower(rand.Text())}
}

func (p *testPod) Probe(ctx context.Context) probe.Result {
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
		// A pod that the end of the wait cut short says less than the one before it.
		if ctx.Err() == nil || failure.Kind != fault.PodStarting || p.failure == nil {
			p.failure, p.pause = failure, min(max(2*p.pause, firstPodPause), longestPodPause)
			p.retryAt = time.Now().Add(p.pause)
		}
	}
	result.Fault = cmp.Or(p.failure, notStarted(result))
	result.ProbeWithin = min(cmp.Or(result.ProbeWithin, longestPodPause), max(time.Until(p.retryAt), time.Millisecond))
	return result
}

func (p *testPod) Reset() { p.prober.Reset() }

// try starts one pod and removes it.
func (p *testPod) try(ctx context.Context, ready probe.Result) *fault.Error {
	cleaning, stopCleaning := outlive(ctx, cleanUpTimeout, forever)
	defer stopCleaning()
	if p.leftover {
		if failure := p.cleanUp(cleaning, ready, ""); failure != nil {
			return failure
		}
	}
	parent := cgroupParent(ctx, ready.Session.(cri.Runtime))
	if ctx.Err() != nil {
		return notStarted(ready)
	}

	// crictl on a node cannot be cancelled, so it has to be told the deadline beforehand.
	limit := startTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)+startGrace)
	}
	starting, stopStarting := outlive(ctx, startGrace, limit)
	defer stopStarting()
	id, err := ready.Session.(cri.Runtime).RunPod(starting, p.config(parent, limit+cleanUpTimeout))
	cutOff := starting.Err() != nil
	notRemoved := p.cleanUp(cleaning, ready, id)
	switch {
	case err == nil:
		return notRemoved
	case cutOff:
		return notStarted(ready)
	}
	return explainStartFailure(ready, err)
}

const forever = 100 * 365 * 24 * time.Hour

// outlive returns a context that ends grace after parent does, and at the latest after limit.
func outlive(parent context.Context, grace, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := probe.WithLimit(context.WithoutCancel(parent), limit)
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

func (p *testPod) config(cgroupParent string, lifetime time.Duration) *runtimeapi.PodSandboxConfig {
	return &runtimeapi.PodSandboxConfig{
		Metadata:    &runtimeapi.PodSandboxMetadata{Name: "runtimewait-test-pod", Namespace: "runtimewait", Uid: strings.ToLower(rand.Text())},
		Labels:      map[string]string{cri.TestPodLabel: "true", ownerLabel: p.owner},
		Annotations: map[string]string{lifetimeAnnotation: lifetime.Round(time.Second).String()},
		Linux: &runtimeapi.LinuxPodSandboxConfig{
			CgroupParent: cgroupParent,
			// A CNI plugin such as Calico rejects a pod that the API server does not know.
			SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE}},
		},
	}
}

// cgroupParent is empty for cgroupfs, where the runtime has a parent of its own. With systemd, runc needs a slice.
func cgroupParent(ctx context.Context, runtime cri.Runtime) string {
	ctx, cancel := probe.WithLimit(ctx, cleanUpTimeout)
	defer cancel()
	driver, _ := runtime.CgroupDriver(ctx) // a runtime that cannot tell has its config
	if driver == "" {
		status, _ := runtime.VerboseStatus(ctx) // without it, the pod's own failure says what is wrong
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
func (p *testPod) cleanUp(ctx context.Context, ready probe.Result, id string) *fault.Error {
	ctx, cancel := probe.WithLimit(ctx, cleanUpTimeout)
	defer cancel()
	pods, err := ready.Session.(cri.Runtime).ListPods(ctx)
	var own []string
	var nodeTime time.Time // the node's clock counts, which its newest pod shows
	for _, pod := range pods {
		if pod.GetLabels()[ownerLabel] == p.owner {
			own, nodeTime = append(own, pod.GetId()), time.Unix(0, pod.GetCreatedAt())
		}
	}
	// Each may lack the pod: the list can fail, and through crictl the ID is only the last line of the output.
	if id != "" && !slices.Contains(own, id) {
		own, err = append(own, id), nil
	}
	for _, id := range own {
		err = errors.Join(err, remove(ctx, ready.Session.(cri.Runtime), id))
	}
	for _, pod := range pods {
		lifetime, invalid := time.ParseDuration(pod.GetAnnotations()[lifetimeAnnotation])
		if invalid == nil && !slices.Contains(own, pod.GetId()) && nodeTime.After(time.Unix(0, pod.GetCreatedAt()).Add(lifetime)) {
			_ = ready.Session.(cri.Runtime).RemovePod(ctx, pod.GetId()) // it says nothing about the runtime now, and the next caller will try too
		}
	}
	if p.leftover = err != nil; p.leftover {
		return explainRemovalFailure(ready, err)
	}
	return nil
}

// remove succeeds for a pod that a kubelet has removed first.
func remove(ctx context.Context, runtime cri.Runtime, id string) error {
	err := runtime.RemovePod(ctx, id)
	if err != nil {
		pods, listErr := runtime.ListPods(ctx)
		if listErr == nil && !slices.ContainsFunc(pods, func(pod *runtimeapi.PodSandbox) bool { return pod.GetId() == id }) {
			return nil
		}
	}
	return err
}
