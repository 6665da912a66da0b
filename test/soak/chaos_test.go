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

type span struct{ from, to time.Time }

func (s span) overlap(other span) time.Duration {
	return min(s.to.Sub(s.from), s.to.Sub(other.from), other.to.Sub(s.from), other.to.Sub(other.from))
}

// history is when the daemon could answer, and when each of its processes lived.
type history struct{ answering, lives []span }

func longestOverlap(spans []span, with span) time.Duration {
	longest := time.Duration(-1)
	for _, s := range spans {
		longest = max(longest, s.overlap(with))
	}
	return longest
}

type outcome struct {
	span
	deadline  time.Time
	stableFor time.Duration
	ready     bool
}

func TestChaos(t *testing.T) {
	const seed, waiters = 7, 6
	d := lab.Containerd(t, lab.Containerd2, "")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopRecording := recordStalls(t)
	outcomes := make([][]outcome, waiters)
	var group sync.WaitGroup
	for i := range waiters {
		group.Go(func() { outcomes[i] = waitUntil(ctx, d.Socket, rand.New(rand.NewPCG(seed, uint64(i)))) })
	}
	rounds := max(scaled(200), 30)
	past := wreakHavoc(t, d, rounds, rand.New(rand.NewPCG(seed, waiters)))
	stop()
	group.Wait()
	stalled := stopRecording()

	var total, ready, stable int
	var latest time.Duration
	for _, list := range outcomes {
		for _, o := range list {
			total++
			overtime := span{o.deadline, o.to}
			latest = max(latest, o.to.Sub(o.deadline)-stalled.within(overtime))
			if !o.ready {
				continue
			}
			ready++
			if longestOverlap(past.answering, o.span) < 0 {
				t.Errorf("ready while the daemon could not answer: %+v", o)
			}
			if o.stableFor == 0 {
				continue
			}
			stable++
			if longestOverlap(past.lives, o.span) < o.stableFor {
				t.Errorf("stable across a restart: %+v", o)
			}
		}
	}
	// A wait that hung on the stopped daemon would be late by an attempt's 2 s.
	if latest > time.Second {
		t.Error("a wait outlasted its deadline")
	}
	if stable == 0 || ready == total {
		t.Error("the outcomes were not mixed")
	}
	t.Logf("%d rounds, %d waits: %d ready, %d of them stable; at most %v past a deadline", rounds, total, ready, stable, latest.Round(100*time.Microsecond))
}

func waitUntil(ctx context.Context, socket string, random *rand.Rand) []outcome {
	var outcomes []outcome
	for ctx.Err() == nil {
		time.Sleep(upTo(random, 30*time.Millisecond))
		o := outcome{span: span{from: time.Now()}, stableFor: time.Duration(random.IntN(2)) * upTo(random, 300*time.Millisecond)}
		o.deadline = o.from.Add(upTo(random, 600*time.Millisecond))
		// Long sleeps let a whole restart pass between two probes.
		backoff := time.Duration(1+200*random.IntN(2)) * time.Millisecond
		limited, cancel := context.WithDeadline(ctx, o.deadline)
		o.ready = readiness.WaitForRuntime(limited, socket, readiness.WithStableFor(o.stableFor), readiness.WithBackoff(backoff, 250*time.Millisecond)) == nil
		o.to = time.Now()
		cancel()
		outcomes = append(outcomes, o)
	}
	return outcomes
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

// wreakHavoc also checks that a wait begun during each outage ends in ready.
func wreakHavoc(t *testing.T, d *lab.Daemon, rounds int, random *rand.Rand) history {
	var past history
	var born, resumed time.Time
	launch := func() {
		born = time.Now()
		resumed = born
		d.Launch()
	}
	end := func(signal syscall.Signal, wasAnswering bool) {
		d.Stop(signal)
		past.lives = append(past.lives, span{born, time.Now()})
		if wasAnswering {
			past.answering = append(past.answering, span{resumed, time.Now()})
		}
	}
	launch()
	for range rounds {
		time.Sleep(upTo(random, 300*time.Millisecond))
		action := random.IntN(5)
		if paused := action >= 3; paused {
			d.Pause()
			past.answering = append(past.answering, span{resumed, time.Now()})
		} else {
			end([]syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[action], true)
		}
		ctx := lab.Context(t)
		recovered := make(chan error)
		go func() { recovered <- readiness.WaitForRuntime(ctx, d.Socket) }()
		time.Sleep(time.Duration(random.IntN(2)) * upTo(random, 300*time.Millisecond))
		switch action {
		case 1: // it dies again while it starts
			launch()
			time.Sleep(upTo(random, 80*time.Millisecond))
			end(syscall.SIGKILL, true)
			launch()
		case 3:
			resumed = time.Now()
			d.Signal(syscall.SIGCONT)
		case 4:
			end(syscall.SIGKILL, false)
			launch()
		default:
			launch()
		}
		lab.Must(t, <-recovered)
	}
	end(syscall.SIGKILL, true)
	return past
}
