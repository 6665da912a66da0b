package probe

import (
	"cmp"
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

const (
	// longestGap is the most time between two probes that counts as seen.
	longestGap = time.Second
	// freeze is how much longer than usual an answer may take before the silence is a break.
	freeze = 2 * time.Second
)

type stable struct {
	prober Prober
	period time.Duration

	// seen is for how long the runtime has been seen answering, up to lastAnswer, which is zero after a break.
	seen       time.Duration
	lastAnswer time.Time
	lastBreak  string
	// address is the socket of lastAnswer. Discovery may move to another, whose time starts anew.
	address string
	// quickest is of all answers, and slowest of those since the last break. Only a later, quick answer shows that a slow one was a freeze.
	quickest, slowest time.Duration
}

// Stable holds "ready" back until the runtime has been seen answering for period without a break.
// A restart between two probes is a break, and so is a freeze that a probe sits out.
func Stable(prober Prober, period time.Duration) Prober {
	return &stable{prober: prober, period: period}
}

func (s *stable) Probe(ctx context.Context) Result {
	began := time.Now()
	result := s.prober.Probe(ctx)
	took, wasReady := time.Since(began), !s.lastAnswer.IsZero()
	if !result.Ready() {
		if wasReady {
			s.lastBreak, s.lastAnswer = result.Fault.Message, time.Time{}
		}
		return result
	}
	s.quickest, s.slowest = min(cmp.Or(s.quickest, took), took), max(s.slowest, took)
	switch {
	case !wasReady:
		s.seen, s.slowest = 0, 0
	case result.Socket.Address() != s.address:
		s.seen, s.slowest, s.lastBreak = 0, 0, s.address+" stopped being ready"
	case !result.unbroken:
		s.seen, s.slowest, s.lastBreak = 0, 0, "it restarted, or the connection to it broke"
	case s.slowest > freeze+2*s.quickest:
		s.seen, s.slowest, s.lastBreak = 0, 0, "it stopped answering for a while"
	default:
		// A timer that fires a little late must not cost another attempt.
		if s.seen += min(began.Sub(s.lastAnswer), longestGap*11/10); s.seen >= s.period {
			if s.lastAnswer = time.Now(); result.blindSpot != "" {
				result.Caveat = "a restart between two probes could not be detected, since " + result.blindSpot
			}
			result.ProbeWithin = longestGap
			return result
		}
		s.seen += s.quickest
	}
	s.lastAnswer, s.address = time.Now(), result.Socket.Address()
	result.ProbeWithin = min(max(s.period-s.seen, time.Microsecond), longestGap)
	return result.Failed(fault.Unstable, "%s is ready, but has not yet stayed ready for %s (the last break: %s)",
		result.Title(), s.period, cmp.Or(s.lastBreak, "none"))
}

func (s *stable) Close() { s.prober.Close() }
