package wait

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// Backoff is the range of the sleep between attempts.
type Backoff struct{ Initial, Max time.Duration }

// defaultBackoff starts low because a daemon goes through its states within milliseconds. Its cap is the most that
// a wait lags behind a change which nothing signals.
var defaultBackoff = Backoff{time.Millisecond, 250 * time.Millisecond}

// These adapt the default backoff.
const (
	// readyPause is between two probes of a ready runtime, whose death its kept connection shows sooner.
	readyPause = time.Second
	// After eagerFor, the sleep is commandPause for each command that an attempt starts on a node,
	// so that a long wait loads the node less than a script which runs crictl twice a second.
	eagerFor     = 2 * time.Second
	commandPause = 600 * time.Millisecond
	// pausePerEndpoint holds a call with many endpoints to 5,000 attempts a second, unless their sockets change.
	pausePerEndpoint = 200 * time.Microsecond
)

// mostWakes is how many sleeps in a row may be cut short, so that a server that closes every connection causes no spinning.
const mostWakes = 30

// pacer decides how long to sleep between attempts.
type pacer struct {
	backoff   *backoff.ExponentialBackOff
	adapts    bool
	endpoints int
	started   time.Time
	logins    refusedLogins

	// These are of the latest attempt. kind is nil for ready.
	kind        *fault.Kind
	took        time.Duration
	probeWithin time.Duration
	// lastSeen keeps a server that alternates between two faults from restarting the backoff each time.
	lastSeen map[*fault.Kind]time.Time
	// wakes goes up by one for each sleep that is cut short, and down by one for each that is not.
	wakes int

	commands, latestCommands, previousCommands int // in all, in the latest attempt, and in the one before it
}

// newPacer takes the zero time if there is no deadline.
func newPacer(config Config, deadline time.Time) *pacer {
	limits := cmp.Or(config.Backoff, defaultBackoff)
	return &pacer{
		backoff: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(limits.Initial), backoff.WithMaxInterval(limits.Max),
			backoff.WithMultiplier(1.4), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0)),
		adapts:    config.Backoff == Backoff{},
		endpoints: config.Limiter.endpoints,
		started:   time.Now(),
		logins:    refusedLogins{deadline: deadline},
		lastSeen:  map[*fault.Kind]time.Time{},
	}
}

// observe starts the backoff again if the state has changed. commands is [Cost.Commands].
func (p *pacer) observe(result *probe.Result, took time.Duration, commands int) {
	var kind *fault.Kind
	if result.Fault != nil {
		kind = result.Fault.Kind
	}
	if kind != p.kind && time.Since(p.lastSeen[kind]) > 4*p.backoff.MaxInterval {
		p.backoff.Reset()
	}
	p.lastSeen[kind] = time.Now()
	if kind == nil || kind.Pace == (fault.Pace{}) {
		p.logins.pause = 0
	}
	p.kind = kind
	p.took = took
	p.probeWithin = result.ProbeWithin
	p.previousCommands = p.latestCommands
	p.latestCommands = commands - p.commands
	p.commands = commands
}

// next returns the sleep, and whether a change to the target may end it. Only a refused login makes it longer than limit.
func (p *pacer) next(limit time.Duration) (pause time.Duration, wakeable bool) {
	var pace fault.Pace
	if p.kind != nil {
		pace = p.kind.Pace
	}
	// The library adds its jitter after the cap.
	pause = min(p.backoff.NextBackOff(), p.backoff.MaxInterval)
	if p.adapts {
		pause = p.adapt(pause, pace)
	}
	if pace.RefusedLogin {
		return p.logins.next(pause, limit, p.took), false
	}
	pause = max(pause, pace.AtLeast+rand.N(pace.Spread+1))
	if p.probeWithin > 0 {
		limit = min(limit, p.probeWithin)
	}
	p.wakes = max(p.wakes-1, 0)
	if p.wakes > mostWakes {
		p.wakes = mostWakes
		return min(max(pause, defaultBackoff.Max), limit), false
	}
	return min(pause, limit), true
}

func (p *pacer) adapt(pause time.Duration, pace fault.Pace) time.Duration {
	switch {
	case p.kind == nil:
		pause = readyPause
	case pace.Every > 0:
		// On a slow link, at most a tenth of the time goes to attempts.
		pause = min(pause, max(pace.Every, 10*p.took))
	}
	if time.Since(p.started) > eagerFor {
		// The smaller count leaves out a command that only opened a connection, which later attempts use again.
		commands := min(p.latestCommands, p.previousCommands)
		pause = max(pause, time.Duration(commands)*commandPause)
	}
	return max(pause, time.Duration(p.endpoints)*pausePerEndpoint)
}

// woken starts the backoff again: the socket is a new one, so what was seen of the old one says nothing.
func (p *pacer) woken() {
	p.wakes += 2 // next takes one off
	p.backoff.Reset()
	clear(p.lastSeen)
}
