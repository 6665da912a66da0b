package wait

import (
	"math"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
)

// Never is the [Config.FailFast] of a wait that lasts until its context ends.
const Never = time.Duration(math.MaxInt64)

const (
	// deadGrace lets a restart that is under way show, for a container or a unit that has stopped.
	deadGrace = 5 * time.Second
	// graceWithoutDeadline keeps a caller who has set no deadline from waiting for ever.
	graceWithoutDeadline = time.Minute
)

// graceLeft is how much longer the present reason may hold.
func (l *loop) graceLeft() time.Duration {
	if l.config.Mode != UntilReady || !l.reason.Permanent() {
		return Never
	}
	return l.grace() - time.Since(l.reasonSince)
}

func (l *loop) grace() time.Duration {
	switch {
	case l.config.FailFast != nil:
		return *l.config.FailFast
	case l.reason == fault.ReasonContainerExited, l.reason == fault.ReasonServiceFailed:
		return deadGrace
	case l.hasDeadline:
		// A provisioner may repair any other fault, and the deadline says how long the caller will wait for that.
		return Never
	}
	return graceWithoutDeadline
}
