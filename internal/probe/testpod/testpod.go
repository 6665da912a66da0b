// Package testpod holds "ready" back until the runtime has run a pod sandbox and removed it again.
//
// This file decides when a pod is needed. lifecycle.go has the steps of one pod, and link.go carries their requests.
package testpod

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

// A host loses kernel memory to each short-lived container, so failed pods are far apart.
const (
	firstPodPause   = time.Second
	longestPodPause = 10 * time.Second
)

type testPod struct {
	prober probe.Prober
	owner  *owner

	// pass is valid while the daemon on which a pod has passed keeps answering.
	pass pass
	// failure is the latest pod's. No other pod starts before retryAt.
	failure *fault.Error
	pause   time.Duration
	retryAt time.Time
	// removeAt is when a daemon that is not ready may again be asked to remove a leftover pod.
	removeAt time.Time
}

// owner is what the pods of one prober share.
type owner struct {
	// label tells them from another caller's pods.
	label string
	// hasLeftover says that one of them may still exist.
	hasLeftover bool
}

// New holds "ready" back until a pod sandbox has run and been removed. prober has to probe over CRI.
func New(prober probe.Prober) probe.Prober {
	return &testPod{prober: prober, owner: &owner{label: strings.ToLower(rand.Text())}}
}

func (p *testPod) Probe(ctx context.Context) probe.Result {
	result := p.probe(ctx)
	// Whatever the fault is, it must not hide that a pod was left.
	if p.owner.hasLeftover && result.Fault != nil && !strings.Contains(result.Fault.Message, criprobe.TestPodLabel) {
		result.Fault = result.Fault.WithMessage(result.Fault.Message + "; a test pod may remain, with the label " + criprobe.TestPodLabel)
	}
	return result
}

func (p *testPod) probe(ctx context.Context) probe.Result {
	began := time.Now()
	result := p.prober.Probe(ctx)
	p.pass.observe(result)
	if !result.Ready() {
		p.removeLeftover(ctx, result, time.Since(began))
		return result
	}
	if p.pass.valid {
		return p.pass.withCaveat(result)
	}
	tooSoon := time.Now().Before(p.retryAt)
	if tooSoon || ctx.Err() != nil {
		result.Stale = true
		return p.withLastFailure(result)
	}

	tried := p.try(ctx, newLink(p.prober, result, time.Since(began)))
	if tried.failure == nil {
		p.pass.grant(tried.daemon, tried.caveat())
		p.failure = nil
		p.pause = 0
		return p.pass.withCaveat(tried.daemon)
	}
	// A pod that the end of the wait cut short says less than the one before it.
	cutShort := ctx.Err() != nil && fault.Has(tried.failure, fault.PodStarting, fault.PodPulling, fault.HungUp)
	if !cutShort || p.failure == nil {
		p.failure = tried.failure
		p.pause = min(max(2*p.pause, firstPodPause), longestPodPause)
		p.retryAt = time.Now().Add(p.pause)
	}
	if !tried.daemon.Ready() {
		return tried.daemon
	}
	return p.withLastFailure(tried.daemon)
}

func (p *testPod) Reset() { p.prober.Reset() }

// try runs one pod, and a second at once if the first may have met with bad luck: a lost connection,
// or a kubelet, which stops and removes every pod that it does not know.
func (p *testPod) try(ctx context.Context, link *link) outcome {
	first := runPod(ctx, link, p.owner)
	unlucky := link.broken || first.endedEarly()
	if !unlucky || !first.daemon.Ready() || ctx.Err() != nil {
		return first
	}
	second := p.tryAfter(ctx, link, first)

	// On a slow node, the kubelet's next round can hit the second pod. A pause puts a third between two rounds.
	roundsApart := second.seenAt.Sub(first.seenAt) > housekeepingPeriod*3/4
	unlucky = first.endedEarly() && second.endedEarly() && roundsApart
	if !unlucky || second.failure == nil || !second.daemon.Ready() || !sleep(ctx, housekeepingPeriod/2) {
		return second
	}
	return p.tryAfter(ctx, link, second)
}

// tryAfter runs another pod. One that vanishes, or that the end of the wait cuts short, does not outweigh an earlier exit.
func (p *testPod) tryAfter(ctx context.Context, link *link, earlier outcome) outcome {
	link.broken = false
	next := runPod(ctx, link, p.owner)
	showedNothing := next.state == vanished || next.state == unseen && ctx.Err() != nil
	if showedNothing && fault.Has(earlier.failure, fault.SandboxExited) {
		next.failure = earlier.failure
	}
	return next
}

// removeLeftover is for a daemon that serves CRI but is not ready, as the wait may end before it is.
func (p *testPod) removeLeftover(wait context.Context, daemon probe.Result, took time.Duration) {
	if !p.owner.hasLeftover || runtimeOf(daemon) == nil || time.Now().Before(p.removeAt) {
		return
	}
	ctx, cancel := outlive(wait, afterWait)
	defer cancel()
	leftover := &pod{link: newLink(p.prober, daemon, took), owner: p.owner, daemon: daemon}
	if err := leftover.remove(ctx); err != nil {
		p.removeAt = time.Now().Add(longestPodPause)
	}
}

// withLastFailure fails the result of a daemon that is ready, and has the loop come back when the next pod is due.
func (p *testPod) withLastFailure(result probe.Result) probe.Result {
	result.Fault = p.failure
	if result.Fault == nil {
		result.Fault = notStarted(result, imageUnknown)
	}
	untilNextPod := max(time.Until(p.retryAt), time.Millisecond)
	if result.ProbeWithin == 0 || untilNextPod < result.ProbeWithin {
		result.ProbeWithin = untilNextPod
	}
	return result
}
