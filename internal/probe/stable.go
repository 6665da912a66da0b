package probe

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
)

const (
	// longestGap is the most time between two probes that counts as seen.
	longestGap = time.Second
	// freeze is how much longer than usual an answer may take before the silence is a break.
	freeze = 2 * time.Second
	// afterDeath is how long a daemon has to stay up where one has died. One in a crash loop can answer before it dies again.
	afterDeath = time.Second
)

const noBreak = "none"

type stable struct {
	Prober
	period  time.Duration
	hasDied func(endpoint.Endpoint) bool

	// seen is for how long the runtime has been seen answering, up to lastAnswer, which is zero after a failure.
	seen       time.Duration
	lastAnswer time.Time
	lastBreak  string
	// address is the socket of lastAnswer. Discovery may move to another, whose time starts anew.
	address string
	// quickest is of all answers, and slowest of those since the last break. Only a later, quick answer shows that a slow one was a freeze.
	quickest, slowest time.Duration
}

// Stable holds "ready" back until the runtime has been seen answering for period without a break.
// A restart between two probes is a break, and so is an answer that takes far longer than usual.
//
// If hasDied is set, the period is at least a second on each socket for which it returns true.
func Stable(prober Prober, period time.Duration, hasDied func(endpoint.Endpoint) bool) Prober {
	return &stable{Prober: prober, period: period, hasDied: hasDied, lastBreak: noBreak}
}

func (s *stable) Probe(ctx context.Context) Result {
	began := time.Now()
	result := s.Prober.Probe(ctx)
	wasReady := !s.lastAnswer.IsZero()
	if !result.Ready() {
		if wasReady {
			s.lastBreak = result.Fault.Message
			s.lastAnswer = time.Time{}
		}
		return result
	}
	period := s.period
	if s.hasDied != nil && s.hasDied(result.Socket) {
		period = max(period, afterDeath)
		if s.lastBreak == noBreak {
			s.lastBreak = "an earlier daemon on that socket has stopped"
		}
	}
	if period == 0 {
		return result
	}

	s.measure(time.Since(began))

	previousAnswer := s.lastAnswer
	broke := s.breakBefore(result)
	s.lastAnswer = time.Now()
	s.address = result.Socket.Address()
	switch {
	case !wasReady:
		s.startOver()
	case broke != "":
		s.lastBreak = broke
		s.startOver()
	default:
		// A tenth more is allowed, so that a timer that fires a little late does not cost another attempt.
		s.seen += min(began.Sub(previousAnswer), longestGap*11/10)
		if s.seen >= period {
			return stayedReady(result)
		}
		s.seen += s.quickest
	}
	result.ProbeWithin = min(max(period-s.seen, time.Microsecond), longestGap)
	return result.Failed(fault.Unstable, "%s is ready, but has not yet stayed ready for %s (the last break: %s)", result.Title(), period, s.lastBreak)
}

func (s *stable) measure(took time.Duration) {
	if s.quickest == 0 || took < s.quickest {
		s.quickest = took
	}
	s.slowest = max(s.slowest, took)
}

// breakBefore says what came between the previous ready result and this one, or returns "".
func (s *stable) breakBefore(result Result) string {
	switch {
	case result.Socket.Address() != s.address:
		return s.address + " stopped being ready"
	case !result.Unbroken:
		return "it restarted, or the connection to it broke"
	case s.slowest > freeze+2*s.quickest:
		return "it stopped answering for a while"
	}
	return ""
}

func (s *stable) startOver() {
	s.seen = 0
	s.slowest = 0
}

func stayedReady(result Result) Result {
	if result.BlindSpot != "" {
		result.Caveat = "a restart between two probes could not be detected, since " + result.BlindSpot
	}
	result.ProbeWithin = longestGap
	return result
}
