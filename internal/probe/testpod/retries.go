package testpod

import (
	"context"
	"time"

	"github.com/runtimewait/runtimewait/internal/probe"
)

const (
	firstPodPause   = time.Second
	usualPodPause   = 10 * time.Second
	longestPodPause = 2 * time.Minute
	// lastPodLead is how long before the deadline a last pod starts, so that a late repair is not missed.
	lastPodLead = 3 * time.Second
)

// retries spaces failed pods, since a host loses kernel memory to each short-lived container.
// The pause doubles up to usualPodPause, and later is a tenth of the time for which this run of the daemon has been failing.
type retries struct {
	pause time.Duration
	// daemon is the one on which the pods from first to latest have failed.
	daemon        probe.Result
	first, latest time.Time
}

func (r *retries) failed(daemon probe.Result) {
	r.latest = time.Now()
	if r.pause == 0 || !isSameRun(r.daemon, daemon) {
		r.first = r.latest
	}
	r.daemon = daemon
	r.pause = min(max(2*r.pause, firstPodPause), usualPodPause)
}

// due returns when the next pod may start on daemon.
func (r *retries) due(wait context.Context, daemon probe.Result) time.Time {
	pause := r.pause
	if isSameRun(r.daemon, daemon) {
		pause = max(pause, min(r.latest.Sub(r.first)/10, longestPodPause))
	}
	if deadline, ok := wait.Deadline(); ok {
		untilLastPod := deadline.Sub(r.latest) - lastPodLead
		if untilLastPod >= firstPodPause {
			pause = min(pause, untilLastPod)
		}
	}
	return r.latest.Add(pause)
}
