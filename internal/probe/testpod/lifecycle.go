package testpod

import (
	"context"
	"errors"
	"slices"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// The limits of the steps.
const (
	// startLimit is the kubelet's for RunPodSandbox, which includes the pull.
	startLimit = 4 * time.Minute
	// readLimit is for a step that only reads.
	readLimit   = 30 * time.Second
	removeLimit = time.Minute

	// afterWait is all the time that the steps may take once the wait's context has ended.
	afterWait = 10 * time.Second
	// startAfterWait is the part of that in which a start may finish, since cancelling one can leave a shim behind.
	startAfterWait = afterWait / 2
)

const (
	// housekeepingPeriod is how often a kubelet stops the pods that it does not know.
	housekeepingPeriod = 2 * time.Second
	// longestWatch lets a pod pass between two rounds of housekeeping, if it starts about halfway between them.
	longestWatch = 750 * time.Millisecond
	watchPause   = 100 * time.Millisecond
)

var errWaitEnded = fault.Newf(fault.PodStarting, "the wait ended")

// state is what became of a pod that started.
type state int

const (
	unseen state = iota // it did not start, or the runtime does not say
	running
	exited
	vanished // someone else has removed it
)

// outcome is what one pod has shown.
type outcome struct {
	// failure is nil if the pod passed.
	failure *fault.Error
	state   state
	// seenAt is when state was seen.
	seenAt time.Time
	// daemon is the latest probe's result.
	daemon probe.Result
}

// endedEarly reports whether the pod was gone before it could pass, which may be a kubelet's doing.
func (o outcome) endedEarly() bool { return o.state == exited || o.state == vanished }

func (o outcome) caveat() string {
	if o.state == running {
		return ""
	}
	return "the test pod started, but the runtime did not show whether it kept running"
}

// pod is one test pod.
type pod struct {
	link  *link
	owner *owner
	// daemon is the ready result that the pod began with.
	daemon probe.Result

	// id is empty unless the runtime has said that the pod started.
	id        string
	startTook time.Duration
	state     state
	seenAt    time.Time
}

// runPod takes one pod through its life: start, see it stay running, stop, remove, and see it gone.
func runPod(wait context.Context, link *link, owner *owner) outcome {
	// Once a pod may exist, the steps go on for a while after the wait has ended.
	ctx, cancel := outlive(wait, afterWait)
	defer cancel()
	p := &pod{link: link, owner: owner, daemon: link.latest}

	failure := p.run(wait, ctx)
	if failure != nil && wait.Err() != nil {
		return outcome{failure: failure, state: p.state, seenAt: p.seenAt, daemon: p.daemon}
	}
	// Neither a pass nor a failure counts unless one daemon was there from beginning to end.
	if link.runtime != nil {
		link.probe(ctx)
	}
	if link.broken || !link.latest.Ready() {
		failure = interrupted(p.daemon)
	}
	return outcome{failure: failure, state: p.state, seenAt: p.seenAt, daemon: link.latest}
}

// run returns the failure of the first step that fails. wait is the caller's context, and ctx the one that outlives it.
func (p *pod) run(wait, ctx context.Context) *fault.Error {
	if p.owner.hasLeftover {
		if err := p.remove(ctx); err != nil {
			return explainRemovalFailure(p.daemon, err)
		}
	}
	cgroupParent := p.cgroupParent(wait)
	if wait.Err() != nil {
		return notStarted(p.daemon, imageUnknown)
	}

	startErr := p.start(wait, cgroupParent)
	var watchErr error
	if startErr == nil {
		p.state, watchErr = p.watch(wait, ctx)
		p.seenAt = time.Now()
	} else if isUnanswered(startErr) || errors.Is(startErr, fault.ErrTimedOut) {
		p.link.reconnect(ctx)
	}
	// A start that has failed can leave a pod too.
	removeErr := p.remove(ctx)

	switch {
	case startErr != nil:
		return explainStartFailure(p.daemon, startErr, p.findSandboxImage(ctx))
	case watchErr != nil:
		return explainWatchFailure(p.daemon, watchErr)
	case p.state == exited:
		return fault.Newf(fault.SandboxExited, "%s started a test pod, but its sandbox exited at once", p.daemon.Title())
	case removeErr != nil:
		return explainRemovalFailure(p.daemon, removeErr)
	case p.state != running && wait.Err() != nil: // no time is left for another pod to show more
		return explainWatchFailure(p.daemon, errWaitEnded)
	}
	return nil
}

// start returns [fault.ErrTimedOut] if the pod ran out of time. The request is never repeated, since each makes a pod.
func (p *pod) start(wait context.Context, cgroupParent string) error {
	limit := startLimit
	lifetime := startLimit + readLimit + removeLimit + afterWait
	// crictl on a node cannot be cancelled, so it has to be told the wait's deadline beforehand.
	if deadline, ok := wait.Deadline(); ok {
		limit = min(limit, time.Until(deadline)+startAfterWait)
		lifetime = min(lifetime, time.Until(deadline)+startAfterWait+afterWait)
	}
	ctx, cancel := outlive(wait, startAfterWait)
	defer cancel()
	ctx, cancel = probe.WithLimit(ctx, limit)
	defer cancel()

	began := time.Now()
	config := podConfig(p.owner.label, cgroupParent, lifetime)
	err := p.link.send(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		p.id, err = runtime.RunPod(ctx, config)
		return err
	})
	p.startTook = time.Since(began)
	if err != nil && ctx.Err() != nil {
		return fault.ErrTimedOut
	}
	return err
}

// watch gives a sandbox that cannot run the time to show it. RunPodSandbox succeeds before the sandbox's program is loaded.
//
// Both waits grow with the time that the start took, which measures how busy the node is. On a loaded containerd,
// such a sandbox's process was reported as stopped within 0.3 times that, and the sandbox as not ready within 1.6 times.
func (p *pod) watch(wait, ctx context.Context) (state, error) {
	ctx, cancel := probe.WithLimit(ctx, readLimit)
	defer cancel()
	untilProcessShows := min(max(p.startTook/2, 30*time.Millisecond), longestWatch)
	untilSandboxShows := min(max(3*p.startTook, 500*time.Millisecond), longestWatch)

	began := time.Now()
	for until := untilProcessShows; ; {
		sleep(ctx, min(watchPause, until-time.Since(began)))
		age := time.Since(began)
		status, err := p.status(ctx)
		switch {
		case err == nil && hasExited(status):
			return exited, nil
		case age < untilProcessShows:
			continue
		case err == nil && status.Process == "running":
			return running, nil
		case wait.Err() != nil: // the time that is left is for the removal
			return unseen, errWaitEnded
		case age < untilSandboxShows:
			until = untilSandboxShows
		case err != nil:
			return p.stateInList(ctx, err)
		default:
			return running, nil
		}
	}
}

// hasExited goes by the process too. containerd calls a dead sandbox ready until it has cleaned up, and
// meanwhile reports the process as stopped, then unknown, then deleted.
func hasExited(status criprobe.PodStatus) bool {
	return !status.Ready || status.Process != "" && status.Process != "running"
}

// stateInList is for a pod whose status gave statusErr. Runtimes have no common code for a pod that is not there.
func (p *pod) stateInList(ctx context.Context, statusErr error) (state, error) {
	pods, err := p.list(ctx)
	i := slices.IndexFunc(pods, p.isOwn)
	switch {
	case err != nil && ctx.Err() != nil:
		return unseen, err
	case i >= 0 && pods[i].GetState() == runtimeapi.PodSandboxState_SANDBOX_READY:
		return running, nil
	case i >= 0:
		return exited, nil
	case isUnsupported(statusErr): // every real runtime has that request, so this is a proxy or a test's fake
		return unseen, nil
	case err != nil:
		return unseen, statusErr
	}
	return vanished, nil
}

func (p *pod) status(ctx context.Context) (status criprobe.PodStatus, err error) {
	err = p.link.ask(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		status, err = runtime.PodStatus(ctx, p.id)
		return err
	})
	return status, err
}

// list returns every caller's test pods.
func (p *pod) list(ctx context.Context) (pods []*runtimeapi.PodSandbox, err error) {
	err = p.link.ask(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		pods, err = runtime.ListPods(ctx)
		return err
	})
	return pods, err
}

func (p *pod) isOwn(listed *runtimeapi.PodSandbox) bool {
	return listed.GetLabels()[ownerLabel] == p.owner.label || p.id != "" && listed.GetId() == p.id
}

// outlive returns a context that ends grace after parent does.
func outlive(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	detach := context.AfterFunc(parent, func() {
		sleep(ctx, grace)
		cancel()
	})
	return ctx, func() {
		detach()
		cancel()
	}
}
