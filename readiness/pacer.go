package readiness

import (
	"context"
	"math"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/runtimewait/runtimewait/internal/fault"
)

const forever = time.Duration(math.MaxInt64)

// refusedLoginPause keeps a wait from looking like an attack to sshd or fail2ban.
const refusedLoginPause = 2 * time.Second

// pacer decides how long to sleep between attempts.
type pacer struct {
	backoff *backoff.ExponentialBackOff
	news    chan struct{}
	// lastSeen keeps a server that alternates between two faults from restarting the backoff each time.
	lastSeen map[fault.Kind]time.Time
	previous fault.Kind
}

func newPacer(initial, limit time.Duration) *pacer {
	return &pacer{
		backoff: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(initial), backoff.WithMaxInterval(limit),
			backoff.WithMultiplier(1.4), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0)),
		news:     make(chan struct{}, 1),
		lastSeen: map[fault.Kind]time.Time{},
	}
}

// wake ends the present sleep, or else the next one.
func (p *pacer) wake() {
	select {
	case p.news <- struct{}{}:
	default:
	}
}

// sleep lasts until the backoff ends, there is news, limit has passed or ctx is done.
func (p *pacer) sleep(ctx context.Context, state fault.Kind, limit time.Duration) {
	if state != p.previous && time.Since(p.lastSeen[state]) > 4*p.backoff.MaxInterval {
		p.backoff.Reset()
	}
	p.previous, p.lastSeen[state] = state, time.Now()

	// The library adds its jitter after the cap.
	pause := min(p.backoff.NextBackOff(), p.backoff.MaxInterval)
	switch state {
	case fault.SSHKey, fault.HostKeyUnknown, fault.HostKeyChanged, fault.SudoForbidden:
		pause = max(pause, refusedLoginPause)
	default:
	}
	timer := time.NewTimer(min(pause, limit))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	case <-p.news:
		// The socket is a new one, so what was seen of the old one says nothing.
		p.backoff.Reset()
		clear(p.lastSeen)
	}
}
