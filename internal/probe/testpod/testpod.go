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
	began := time.Now()
	result := p.prober.Probe(ctx)
	p.pass.observe(result)
	if !result.Ready() {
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
	unlucky := link.broken || first.state == exited || first.state == vanished
	if !unlucky || !first.daemon.Ready() || ctx.Err() != nil {
		return first
	}
	link.broken = false
	second := runPod(ctx, link, p.owner)
	// A pod that vanished unseen does not outweigh one that was seen to have exited.
	if first.state == exited && second.state == vanished {
		second.failure = first.failure
	}
	return second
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
