package readiness

import (
	"cmp"
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// stability holds "ready" back until it has lasted. It keeps the connection of the first ready
// answer as a witness: a restart between two probes ends it, though both probes succeed.
type stability struct {
	period    time.Duration
	witness   observation
	since     time.Time
	lastBreak string
}

// judge turns a ready observation, from an attempt that began at the given time, into Unstable if it is too early.
func (s *stability) judge(ctx context.Context, began time.Time, seen observation) observation {
	if s.witness.ready() {
		switch {
		case !seen.ready():
			s.lastBreak = seen.fault.Message
			s.reset()
		case seen.address != s.witness.address || !s.witness.session.continues(ctx, seen.session):
			if s.lastBreak = "it restarted"; ctx.Err() != nil {
				s.lastBreak = "it did not answer in time"
			}
			s.reset()
		}
	}
	switch {
	case !seen.ready():
		return seen
	case !s.witness.ready():
		seen.session.hold(ctx)
		s.witness, s.since = seen, time.Now()
	case began.Sub(s.since) >= s.period:
		return seen
	default:
		seen.closeSession()
	}
	seen.session = nil
	seen.fault = fault.Newf(fault.Unstable, "%s is ready, but has not yet been for %s without a break (the last break: %s)",
		seen.title(), s.period, cmp.Or(s.lastBreak, "none"))
	return seen
}

// nextLook is the longest sleep that the period allows. It also keeps the witness from being closed as idle.
func (s *stability) nextLook() time.Duration {
	if !s.witness.ready() {
		return forever
	}
	return min(s.period-time.Since(s.since), time.Second)
}

func (s *stability) reset() {
	s.witness.closeSession()
	s.witness = observation{}
}
