package poll

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
)

const forever = time.Duration(math.MaxInt64)

// Backoff is the range of the sleep between attempts.
type Backoff struct{ Initial, Max time.Duration }

var defaultBackoff = Backoff{time.Millisecond, 250 * time.Millisecond}

const (
	// refusedLoginPause outlasts the 5 s penalty that OpenSSH 9.8 adds up towards a ban for each refused login.
	refusedLoginPause = 6 * time.Second
	// Nothing signals the end of containerd's initializing, so the default backoff looks this often.
	initializingPause = 20 * time.Millisecond
	// readyPause is the default between two probes of a ready runtime. A kept connection shows its death sooner.
	// On a node each probe passes through an engine or ssh, and costs about twice as much.
	readyPause, readyPauseOnNode = time.Second, 2 * time.Second
	// After eagerFor, the default backoff spends commandPause on each command that an attempt starts on a node.
	eagerFor, commandPause = 2 * time.Second, 600 * time.Millisecond
	// mostWakes is how many sleeps in a row may be cut short, so that a server that closes every connection causes no spinning.
	mostWakes = 30
)

// pacer decides how long to sleep between attempts.
type pacer struct {
	backoff *backoff.ExponentialBackOff
	adapts  bool
	// share is how many endpoints share the processor time for eager probes.
	share   int
	started time.Time

	within time.Duration // the prober's limit on the sleep, or 0
	kind   *fault.Kind   // 0 for ready
	took   time.Duration
	// lastSeen keeps a server that alternates between two faults from restarting the backoff each time.
	lastSeen map[*fault.Kind]time.Time
	wakes    int

	commands                func() int64
	counted, latest, before int64 // in all, in the latest attempt, and in the one before it
}

func newPacer(config Config, t *target.Target) *pacer {
	limits := cmp.Or(config.Backoff, defaultBackoff)
	return &pacer{
		backoff: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(limits.Initial), backoff.WithMaxInterval(limits.Max),
			backoff.WithMultiplier(1.4), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0)),
		adapts: config.Backoff == Backoff{}, share: config.Limiter.endpoints, started: time.Now(),
		lastSeen: map[*fault.Kind]time.Time{}, commands: t.Commands,
	}
}

// observe starts the backoff again if the state has changed.
func (p *pacer) observe(result *probe.Result, took time.Duration) {
	var kind *fault.Kind
	if result.Fault != nil {
		kind = result.Fault.Kind
	}
	if kind != p.kind && time.Since(p.lastSeen[kind]) > 4*p.backoff.MaxInterval {
		p.backoff.Reset()
	}
	p.within, p.kind, p.took, p.lastSeen[kind] = result.ProbeWithin, kind, took, time.Now()
	total := p.commands()
	p.counted, p.latest, p.before = total, total-p.counted, p.latest
}

// next returns the sleep, which is at most limit, and whether a change to the target may end it.
func (p *pacer) next(limit time.Duration) (pause time.Duration, wakeable bool) {
	// The library adds its jitter after the cap.
	pause = min(p.backoff.NextBackOff(), p.backoff.MaxInterval)
	if p.adapts {
		pause = p.adapt(pause)
	}
	switch p.kind {
	case fault.SSHKey, fault.HostKeyUnknown, fault.HostKeyChanged, fault.SSHAlgorithms, fault.LoginShell, fault.SudoForbidden, fault.SudoNeedsTerminal:
		return max(min(pause, limit), refusedLoginPause), false
	case fault.SSHDropped:
		pause = max(pause, time.Second/2+rand.N(time.Second))
	default:
	}
	limit = min(limit, cmp.Or(p.within, forever))
	if p.wakes = max(p.wakes-1, 0); p.wakes > mostWakes {
		p.wakes = mostWakes
		return min(max(pause, defaultBackoff.Max), limit), false
	}
	return min(pause, limit), true
}

func (p *pacer) adapt(pause time.Duration) time.Duration {
	switch p.kind {
	case nil:
		pause = readyPause
		if p.counted > 0 {
			pause = readyPauseOnNode
		}
	case fault.Initializing:
		pause = min(pause, max(initializingPause, 10*p.took, time.Duration(p.share)*initializingPause/100))
	default:
	}
	// An attempt that only opens a connection to keep is not followed by another that starts commands.
	if time.Since(p.started) > eagerFor {
		pause = max(pause, time.Duration(min(p.latest, p.before))*commandPause)
	}
	return pause
}

// woken starts the backoff again: the socket is a new one, so what was seen of the old one says nothing.
func (p *pacer) woken() {
	p.wakes += 2
	p.backoff.Reset()
	clear(p.lastSeen)
}
