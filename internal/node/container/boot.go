package container

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Some nodes never print the end of their boot: they have no terminal or no log, or the runtime hangs it.
// They are entered once their log has been quiet this long, or they have run this long.
const (
	quietBoot   = 10 * time.Second
	longestBoot = 30 * time.Second
)

// logTail bounds what the engine reads of a log. Given only a start time, it would read the whole file to find it.
const logTail = "2000"

// bootGate keeps commands out of one run of a container until its init has arranged its cgroups:
// a process that joins before then can break the node's cgroup v2 hierarchy for good.
type bootGate struct {
	engine    *Engine
	run       Run
	container inspection
	started   time.Time
	wake      func()

	init      *initSystem // nil until it is known
	scannedAt time.Time

	// The follower reads the log as it grows. It starts at most once.
	follower       sync.WaitGroup
	cancelFollower context.CancelFunc

	mu        sync.Mutex // for what the follower writes
	booted    bool
	lastLine  time.Time
	following bool
}

func newBootGate(engine *Engine, run Run, found inspection, wake func()) *bootGate {
	started, _ := time.Parse(time.RFC3339Nano, run.StartedAt) // without it, the container counts as old
	return &bootGate{engine: engine, run: run, container: found, started: started, wake: wake}
}

// check returns nil once the boot is over.
func (g *bootGate) check(ctx context.Context, now time.Time) error {
	booted, err := g.hasBooted(ctx, now)
	if err != nil {
		return err
	}
	if booted {
		g.record(true, time.Time{})
		g.stopFollowing()
		return nil
	}
	if g.cancelFollower == nil && g.wake != nil {
		g.follow(ctx)
	}
	return fault.Newf(fault.ContainerStarting, "%s", g.init.booting)
}

func (g *bootGate) hasBooted(ctx context.Context, now time.Time) (bool, error) {
	age := now.Sub(g.started)
	booted, _, following := g.seen()
	if booted || age >= longestBoot {
		return true, nil
	}
	if g.init == nil {
		detected, err := g.detectInit(ctx)
		if err != nil {
			return false, err
		}
		g.init = detected
	}
	if g.init == plain || g.hasBecomeSleep(ctx) {
		return true, nil
	}
	// A proxy may buffer the followed log, so it is still read every second.
	if !following || now.Sub(g.scannedAt) >= time.Second {
		g.scannedAt = now
		// A refusal only means that the log driver cannot be read.
		if err := g.scanLog(ctx, false); err != nil && statusOf(err) == 0 {
			return false, err
		}
	}
	booted, lastLine, _ := g.seen()
	isQuiet := age >= quietBoot && now.Sub(lastLine) >= quietBoot
	return booted || isQuiet, nil
}

func (g *bootGate) seen() (booted bool, lastLine time.Time, following bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.booted, g.lastLine, g.following
}

// record notes whether a line ends the boot, and when it was printed.
func (g *bootGate) record(endsBoot bool, at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if endsBoot {
		g.booted = true
	}
	if at.After(g.lastLine) {
		g.lastLine = at
	}
}

// follow wakes the wait when the boot ends. If the stream fails, each attempt reads the log itself.
func (g *bootGate) follow(ctx context.Context) {
	ctx, g.cancelFollower = context.WithCancel(context.WithoutCancel(ctx))
	g.following = true // no other goroutine has g yet
	g.follower.Go(func() {
		_ = g.scanLog(ctx, true)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.following = false
		if g.booted && ctx.Err() == nil {
			g.wake()
		}
	})
}

// stopFollowing returns once the follower has ended.
func (g *bootGate) stopFollowing() {
	if g.cancelFollower != nil {
		g.cancelFollower()
		g.follower.Wait()
	}
}

// scanLog looks for the end of the boot in the log of this run. It keeps one line at a time, so the log may have any size.
func (g *bootGate) scanLog(ctx context.Context, follow bool) error {
	since := fmt.Sprintf("%d.%09d", g.started.Unix(), g.started.Nanosecond())
	log, err := g.engine.openLog(ctx, g.container, client.ContainerLogsOptions{Since: since, Tail: logTail, Timestamps: true, Follow: follow})
	if err != nil {
		return err
	}
	defer log.Close()
	lines := bufio.NewReader(log)
	for {
		data, err := lines.ReadSlice('\n')
		line := string(data)
		stamp, _, _ := strings.Cut(line, " ")
		at, _ := time.Parse(time.RFC3339Nano, stamp)
		booted := g.init.endsBoot(line)
		g.record(booted, at)
		switch {
		case ctx.Err() != nil:
			return fault.Newf(fault.EngineUnreachable, "the engine did not send the container's log in time")
		case booted && follow, err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil // a log that is not followed is read to its end, so that its connection can be used again
		}
	}
}
