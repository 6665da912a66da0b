package testpod

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

const (
	// stopDeadline is how long a sandbox has to end on SIGTERM. One that has only just started can miss the signal.
	stopDeadline = 2 * time.Second
	// A removal that is refused is repeated for a moment, since a kubelet may be removing the same pod.
	refusalGrace = 2 * time.Second
	removalPause = 250 * time.Millisecond
)

var errStillListed = &criprobe.ServerError{Code: codes.Unknown, Message: "it is still listed after its removal"}

// remove stops and removes the owner's pods, and sees them gone. It then removes those that killed runs have left.
func (p *pod) remove(ctx context.Context) (err error) {
	ctx, cancel := probe.WithLimit(ctx, removeLimit)
	defer cancel()
	defer func() { p.owner.hasLeftover = err != nil }()

	// Use both the list and the returned ID, since either can miss the pod.
	pods, listErr := p.list(ctx)
	ids := p.ownIDs(pods)
	if p.id != "" && !slices.Contains(ids, p.id) {
		ids = append(ids, p.id)
	}
	if len(ids) == 0 && !isUnsupported(listErr) {
		return listErr
	}
	if err := p.removeUntilGone(ctx, ids); err != nil {
		return err
	}
	for _, id := range p.expiredIDs(pods) {
		p.stop(ctx, id)
		_ = p.delete(ctx, id) // it says nothing about the runtime now, and the next run will try too
	}
	return nil
}

func (p *pod) removeUntilGone(ctx context.Context, ids []string) error {
	giveUpAt := time.Now().Add(refusalGrace)
	for {
		var removeErr error
		stillStopping := false
		for _, id := range ids {
			if p.stop(ctx, id) {
				stillStopping = true
			}
			removeErr = errors.Join(removeErr, p.delete(ctx, id))
		}

		// The list decides: a removal also fails if a kubelet has removed the pod first.
		pods, listErr := p.list(ctx)
		if listErr != nil {
			return removeErr
		}
		ids = p.ownIDs(pods)
		if len(ids) == 0 {
			return nil
		}
		if removeErr == nil {
			removeErr = errStillListed
		}

		if time.Now().After(giveUpAt) && !stillStopping {
			return removeErr
		}
		if !sleep(ctx, removalPause) {
			return removeErr
		}
	}
}

// stop reports whether the request ran out of time. Other errors are left to the removal: some runtimes remove
// only a sandbox that has stopped, and others also remove one that they failed to stop.
func (p *pod) stop(ctx context.Context, id string) (timedOut bool) {
	began := time.Now()
	err := p.client.send(ctx, func(ctx context.Context, runtime criprobe.Client) error {
		return runtime.StopPod(ctx, id, stopDeadline)
	})
	if errors.Is(err, errSilent) {
		p.client.reconnect(ctx)
	}
	// Runtimes have no common code for this, and may give up a little early.
	return err != nil && time.Since(began) > stopDeadline/2
}

func (p *pod) delete(ctx context.Context, id string) error {
	return p.client.ask(ctx, func(ctx context.Context, runtime criprobe.Client) error { return runtime.RemovePod(ctx, id) })
}

func (p *pod) ownIDs(pods []*runtimeapi.PodSandbox) []string {
	var ids []string
	for _, listed := range pods {
		if p.isOwn(listed) {
			ids = append(ids, listed.GetId())
		}
	}
	return ids
}

// expiredIDs returns the other callers' pods whose lifetime has passed on the node's clock, which our own pod's creation shows.
func (p *pod) expiredIDs(pods []*runtimeapi.PodSandbox) []string {
	own := slices.IndexFunc(pods, p.isOwn)
	if own < 0 {
		return nil
	}
	nodeTime := time.Unix(0, pods[own].GetCreatedAt())
	var ids []string
	for _, listed := range pods {
		lifetime, err := time.ParseDuration(listed.GetAnnotations()[lifetimeAnnotation])
		age := nodeTime.Sub(time.Unix(0, listed.GetCreatedAt()))
		if err == nil && age > lifetime && !p.isOwn(listed) {
			ids = append(ids, listed.GetId())
		}
	}
	return ids
}
