package soak

import (
	"context"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

const (
	// probeEvery is the waits' backoff. The part of a freeze that falls between two probes cannot be seen.
	probeEvery = 20 * time.Millisecond
	// unseen allows for that part, and for a sleep that a busy machine makes longer.
	unseen = 300 * time.Millisecond
	// A freeze of more than 2 s is a break.
	breakingFreeze = 2*time.Second + 2*unseen
)

func TestFreezes(t *testing.T) {
	const seed, waiters = 11, 12
	d := lab.Containerd(t, lab.Containerd2, "").Start()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopRecording := recordStalls(t)
	outcomes := make([][]outcome, waiters)
	var group sync.WaitGroup
	for i := range waiters {
		group.Go(func() { outcomes[i] = waitForStability(ctx, t, d.Socket, rand.New(rand.NewPCG(seed, uint64(i)))) })
	}
	var freezes []span
	random := rand.New(rand.NewPCG(seed, waiters))
	for round := range max(scaled(40), 2) {
		time.Sleep(500*time.Millisecond + upTo(random, time.Second))
		d.Pause()
		from := time.Now()
		time.Sleep([]time.Duration{breakingFreeze, 2 * unseen}[round%2] + upTo(random, time.Second))
		freezes = append(freezes, span{from, time.Now()})
		d.Signal(syscall.SIGCONT)
	}
	stop()
	group.Wait()
	stalled := stopRecording()

	var stable, afterFreeze int
	for _, list := range outcomes {
		for _, o := range list {
			stable++
			if longestOverlap(freezes, o.span) > 0 {
				afterFreeze++
			}
			if running := timeRunning(freezes, stalled, o.span); running < o.stableFor {
				t.Errorf("stable for %v, though the daemon had run for %v without a break: %+v", o.stableFor, running, o.span)
			}
		}
	}
	if afterFreeze == 0 {
		t.Error("no wait met a freeze")
	}
	t.Logf("%d freezes, %d stable periods, %d of them in a wait that met a freeze", len(freezes), stable, afterFreeze)
}

// waitForStability begins waits until ctx ends, and lets the last one finish. It returns those that succeeded.
func waitForStability(ctx context.Context, t *testing.T, socket string, random *rand.Rand) []outcome {
	var outcomes []outcome
	for ctx.Err() == nil {
		o := outcome{span: span{from: time.Now()}, stableFor: 500*time.Millisecond + upTo(random, time.Second)}
		opts := []readiness.Option{readiness.WithStableFor(o.stableFor), readiness.WithBackoff(probeEvery, probeEvery)}
		if random.IntN(2) == 0 {
			opts = append(opts, readiness.WithAttemptTimeout(time.Hour)) // a probe then sits the freeze out
		}
		if err := readiness.WaitForRuntime(lab.Context(t), socket, opts...); err != nil {
			t.Errorf("a wait did not become stable: %v", err)
			break
		}
		o.to = time.Now()
		outcomes = append(outcomes, o)
	}
	return outcomes
}

// timeRunning is the most that a wait may count: the time since its last break, less the shorter freezes.
// The part of a freeze that falls in a stall cannot be seen.
func timeRunning(freezes []span, stalled stalls, wait span) time.Duration {
	from := wait.from
	frozen := time.Duration(0)
	for _, freeze := range freezes {
		switch overlap := freeze.overlap(wait) - stalled.within(freeze); {
		case overlap >= breakingFreeze:
			from = freeze.to
			frozen = 0
		case overlap > unseen:
			frozen += overlap - unseen
		}
	}
	return wait.to.Sub(from) - frozen
}
