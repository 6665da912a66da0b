// Package testpod holds "ready" back until the runtime has run a pod with one container and removed it again.
//
// This file decides when a pod is needed. lifecycle.go and container.go have the steps of one pod, and client.go carries their requests.
package testpod

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/criprobe"
)

type testPod struct {
	prober probe.Prober
	owner  *owner

	// pass is valid while the daemon on which a pod has passed keeps answering.
	pass pass
	// failure is the latest pod's.
	failure *fault.Error
	retries retries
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

// New holds "ready" back until a pod has run and been removed. prober has to probe over CRI.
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
	tooSoon := time.Now().Before(p.retries.due(ctx, result))
	if tooSoon || ctx.Err() != nil {
		result.Stale = true
		return p.withLastFailure(ctx, result)
	}

	tried := p.try(ctx, newClient(p.prober, result, time.Since(began)))
	// Pods that a kubelet has stopped do not show that containers start again.
	if (tried.state == vanished || tried.state == stopped) && fault.Has(p.failure, fault.ContainerFailed) {
		tried.failure = p.failure
	}
	if tried.failure == nil {
		p.pass.grant(tried.daemon, tried.caveat)
		p.failure = nil
		p.retries = retries{}
		return p.pass.withCaveat(tried.daemon)
	}
	if !isCutShort(ctx, tried) || p.failure == nil {
		p.failure = tried.failure
		p.retries.failed(result)
	}
	if !tried.daemon.Ready() {
		return tried.daemon
	}
	return p.withLastFailure(ctx, tried.daemon)
}

func (p *testPod) Reset() { p.prober.Reset() }

// try runs a pod, and more at once while its result may be bad luck: a lost connection, or a kubelet, which stops and
// removes every pod that it does not know. A failure that repeats the previous one needs no more proof.
func (p *testPod) try(ctx context.Context, client *client) outcome {
	const maxPods = 3
	best := runPod(ctx, client, p.owner)
	if p.failure != nil && fault.Has(best.failure, p.failure.Kind) && best.state != stopped {
		return best
	}
	for pods := 1; pods < maxPods && (client.broken || best.endedEarly()) && best.daemon.Ready(); pods++ {
		switch {
		case best.state == stopped: // pods at a fixed pace could keep in step with the kubelet's rounds
			sleep(ctx, mathrand.N(housekeepingPeriod))
		case pods == maxPods-1: // on a slow node the next round can hit the second pod, so the third goes between two
			sleep(ctx, housekeepingPeriod/2)
		}
		if ctx.Err() != nil {
			break
		}
		client.broken = false
		next := runPod(ctx, client, p.owner)
		showedLess := next.endedEarly() && (next.state < best.state || next.state == best.state && next.failure == nil)
		if showedLess || isCutShort(ctx, next) && best.failure != nil {
			continue
		}
		best = next
	}
	return best
}

// isCutShort reports whether the end of the wait stopped a pod. It then says less than the one before it.
func isCutShort(wait context.Context, tried outcome) bool {
	return hasEnded(wait) && fault.Has(tried.failure, fault.PodStarting, fault.PodPulling, fault.HungUp)
}

// removeLeftover is for a daemon that serves CRI but is not ready, as the wait may end before it is.
func (p *testPod) removeLeftover(wait context.Context, daemon probe.Result, took time.Duration) {
	if !p.owner.hasLeftover || runtimeOf(daemon) == nil || time.Now().Before(p.removeAt) {
		return
	}
	ctx, cancel := outlive(wait, afterWait)
	defer cancel()
	leftover := &pod{client: newClient(p.prober, daemon, took), owner: p.owner, outcome: outcome{daemon: daemon}}
	if err := leftover.remove(ctx); err != nil {
		p.removeAt = time.Now().Add(usualPodPause)
	}
}

// withLastFailure fails the result of a daemon that is ready, and has the loop come back when the next pod is due.
func (p *testPod) withLastFailure(ctx context.Context, result probe.Result) probe.Result {
	result.Fault = p.failure
	if result.Fault == nil {
		result.Fault = notStarted(result, false)
	}
	untilNextPod := max(time.Until(p.retries.due(ctx, result)), time.Millisecond)
	if result.ProbeWithin == 0 || untilNextPod < result.ProbeWithin {
		result.ProbeWithin = untilNextPod
	}
	return result
}
