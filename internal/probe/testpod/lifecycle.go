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
	// startLimit is the kubelet's for RunPodSandbox, which includes the pull. Here it covers the container's start too.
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

var (
	errWaitEnded = fault.Newf(fault.PodStarting, "the wait ended")
	errTimedOut  = errors.New("the start ran out of time")
)

// state is how far a pod got. A later one shows more of the node.
type state int

const (
	unseen          state = iota // it did not start, or the runtime does not say
	vanished                     // someone else has removed it
	exited                       // its sandbox ended at once
	stopped                      // its sandbox ran for longer than longestWatch, but ended before a container had run
	containerFailed              // its sandbox runs, and its container does not
	running
)

// outcome is what one pod has shown.
type outcome struct {
	// failure is nil if the pod passed.
	failure *fault.Error
	// caveat says what a pass does not prove.
	caveat string
	state  state
	// daemon is the latest probe's result. While the pod lives, it is the ready one that the pod began with.
	daemon probe.Result
}

// endedEarly reports whether the sandbox or its container was gone before the pod could pass, which may be a kubelet's doing.
func (o outcome) endedEarly() bool { return o.state != unseen && o.state != running }

// pod is one test pod.
type pod struct {
	outcome
	client *client
	owner  *owner
	config *runtimeapi.PodSandboxConfig

	// id is empty unless the runtime has said that the sandbox started.
	id        string
	startedAt time.Time
	// status is the sandbox's latest.
	status criprobe.PodStatus
}

// runPod takes one pod through its life: start the sandbox, see it stay running, run a container, remove the pod, and see it gone.
func runPod(wait context.Context, client *client, owner *owner) outcome {
	// Once a pod may exist, the steps go on for a while after the wait has ended.
	ctx, cancel := outlive(wait, afterWait)
	defer cancel()
	p := &pod{outcome: outcome{daemon: client.latest}, client: client, owner: owner}

	p.failure = p.run(wait, ctx)
	if p.failure != nil && wait.Err() != nil {
		return p.outcome
	}
	// Neither a pass nor a failure counts unless one daemon was there from beginning to end.
	if client.runtime != nil {
		client.probe(ctx)
	}
	if client.broken || !client.latest.Ready() {
		p.failure = fault.Newf(fault.HungUp, "%s restarted during the test pod, or the connection to it was lost", p.daemon.Title())
		p.state = unseen
	}
	p.daemon = client.latest
	return p.outcome
}

// run returns the failure of the first step that fails. wait is the caller's context, and ctx the one that outlives it.
func (p *pod) run(wait, ctx context.Context) *fault.Error {
	if p.owner.hasLeftover {
		if err := p.remove(ctx); err != nil {
			return explainRemovalFailure(p.daemon, err)
		}
	}
	cgroupParent := p.cgroupParent(wait)
	if hasEnded(wait) {
		return notStarted(p.daemon, false)
	}

	limit := startLimit
	lifetime := startLimit + 2*readLimit + 2*removeLimit + afterWait
	// crictl on a node cannot be cancelled, so it has to be told the wait's deadline beforehand.
	if deadline, ok := wait.Deadline(); ok {
		limit = min(limit, time.Until(deadline)+startAfterWait)
		lifetime = min(lifetime, time.Until(deadline)+startAfterWait+afterWait)
	}
	p.config = podConfig(p.owner.label, cgroupParent, lifetime)
	starting, cancel := outlive(wait, startAfterWait)
	defer cancel()
	starting, cancel = probe.WithLimit(starting, limit)
	defer cancel()

	began := time.Now()
	err := p.sendStart(starting, ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		p.id, err = runtime.RunPod(ctx, p.config)
		return err
	})
	if err != nil {
		_ = p.remove(ctx) // a failed start can leave a pod too, and the owner notes one that stays
		return explainStartFailure(p.daemon, err, p.lacksSandboxImage(ctx, isTimeout(err)))
	}
	p.startedAt = time.Now()
	failure := p.check(wait, starting, ctx, time.Since(began))
	removeErr := p.remove(ctx)
	switch {
	case failure != nil:
		return failure
	case removeErr != nil:
		return explainRemovalFailure(p.daemon, removeErr)
	case p.state != running && wait.Err() != nil: // no time is left for another pod to show more
		return explainWatchFailure(p.daemon, errWaitEnded)
	}
	return nil
}

// sendStart sends a request that makes something, and so is never repeated. It returns errTimedOut if starting has ended.
// If no answer came, it reconnects within ctx, so that the pod can be removed.
func (p *pod) sendStart(starting, ctx context.Context, r request) error {
	err := p.client.send(starting, r)
	if err != nil && hasEnded(starting) {
		err = errTimedOut
	}
	if isUnanswered(err) {
		p.client.reconnect(ctx)
	}
	return err
}

// check sees that a sandbox which has started keeps running, and runs a container in it.
func (p *pod) check(wait, starting, ctx context.Context, startTook time.Duration) *fault.Error {
	var err error
	p.state, err = p.watch(wait, ctx, startTook)
	switch {
	case err != nil:
		return explainWatchFailure(p.daemon, err)
	case p.state == exited:
		return sandboxExited(p.daemon)
	case p.state != running:
		p.caveat = "the test pod started, but the runtime did not show whether it kept running, and no container was tried"
	case p.status.Image == "":
		p.caveat = noContainer + "the runtime does not name the sandbox's image"
	case wait.Err() != nil: // the time that is left is for the removal
		return explainContainerFailure(p.daemon, errTimedOut)
	default:
		return p.runContainer(starting, ctx)
	}
	return nil
}

// watch gives a sandbox that cannot run the time to show it. RunPodSandbox succeeds before the sandbox's program is loaded.
//
// Both waits grow with the time that the start took, which measures how busy the node is. On a loaded containerd,
// such a sandbox's process was reported as stopped within 0.3 times that, and the sandbox as not ready within 1.6 times.
func (p *pod) watch(wait, ctx context.Context, startTook time.Duration) (state, error) {
	untilProcessShows := timeToLoad(startTook)
	untilSandboxShows := min(max(3*startTook, 500*time.Millisecond), longestWatch)
	for until := untilProcessShows; ; {
		sleep(ctx, min(watchPause, until-time.Since(p.startedAt)))
		age := time.Since(p.startedAt)
		seen, err := p.sandboxState(ctx)
		switch {
		case seen == exited, age >= untilSandboxShows:
			return seen, err
		case age < untilProcessShows:
			continue
		case p.status.ProcessStatus == "running":
			return running, nil
		case wait.Err() != nil: // the time that is left is for the removal
			return unseen, errWaitEnded
		}
		until = untilSandboxShows
	}
}

// timeToLoad is how long a program that cannot run may take to exit, after a start that took this long.
func timeToLoad(startTook time.Duration) time.Duration {
	return min(max(startTook/2, 30*time.Millisecond), longestWatch)
}

// sandboxState goes by the process too. containerd calls a dead sandbox ready until it has cleaned up, and
// meanwhile reports the process as stopped, then unknown, then deleted.
func (p *pod) sandboxState(ctx context.Context) (state, error) {
	ctx, cancel := probe.WithLimit(ctx, readLimit)
	defer cancel()
	err := p.client.ask(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
		p.status, err = runtime.PodStatus(ctx, p.id)
		return err
	})
	switch {
	case err != nil:
		return p.stateInList(ctx, err)
	case !p.status.Ready, p.status.ProcessStatus != "" && p.status.ProcessStatus != "running":
		return exited, nil
	}
	return running, nil
}

// stateInList is for a pod whose status gave statusErr. Runtimes have no common code for a pod that is not there.
func (p *pod) stateInList(ctx context.Context, statusErr error) (state, error) {
	pods, err := p.list(ctx)
	i := slices.IndexFunc(pods, p.isOwn)
	switch {
	case err != nil && hasEnded(ctx):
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

// list returns every caller's test pods.
func (p *pod) list(ctx context.Context) (pods []*runtimeapi.PodSandbox, err error) {
	err = p.client.ask(ctx, func(ctx context.Context, runtime criprobe.Client) (err error) {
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
