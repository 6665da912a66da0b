package diagnose

import (
	"slices"
	"strings"
	"time"
)

// state is what a unit is doing. Of several runtimes, the one with the greatest explains most.
type state int

const (
	idle       state = iota // its socket unit listens, and nobody has connected
	masked                  // often on purpose, in favor of another runtime
	notStarted              // or stopped
	invalid
	running
	stopping
	queued
	notListening // it runs, but may not have finished starting
	starting
	socketGone
	timingOut
	failed
	restarting
)

const (
	// loopRestarts is how many restarts make a crash loop.
	loopRestarts = 3
	// settleTime is how long a run must last, at least, before it no longer counts as part of a restart loop.
	settleTime = 10 * time.Second
	// briefRun is the longest that a run in progress may have lasted, if a wait is to give up on its unit.
	briefRun = 2 * time.Second
	// longestFailedRun is the longest run that counts as part of such a loop. It covers systemd's default start timeout.
	longestFailedRun = 2 * time.Minute
	// healthyTime is how long a daemon must have served for its failure to be a new one.
	healthyTime = time.Minute
)

// finding is the state of the unit that explains an owner's socket.
type finding struct {
	owner
	unit  *unit
	state state
	// justStarted says that the service's present run began a moment ago.
	justStarted bool
}

func (o owner) examine(r *report, t Trouble) finding {
	f := finding{owner: o, unit: o.service, state: o.stateOf(o.service, r.now), justStarted: o.service.hasJustStarted(r.now)}
	missing := !o.socket.present && t.Symptom == Missing
	// A socket is known to be lost only if its unit had made it before the script found it missing.
	hadStarted := func(u *unit) bool { return u.time("ActiveEnter") < r.clock.uptime }
	switch {
	case t.answers(): // whatever its unit has been through
		f.state = running
	case missing && o.listener.active() && hadStarted(o.listener) && (f.state == running || f.state == notStarted):
		return finding{owner: o, unit: o.listener, state: socketGone}
	case o.listener.active() && f.state == notStarted:
		return finding{owner: o, unit: o.listener, state: idle}
	case o.listener.installed() && f.state == notStarted:
		return finding{owner: o, unit: o.listener, state: o.stateOf(o.listener, r.now)}
	case missing && f.state == running && f.unit.hasReportedReady() && hadStarted(f.unit):
		f.state = socketGone
	case missing && f.state == running:
		f.state = notListening
	}
	return f
}

func (o owner) stateOf(u *unit, now time.Duration) state {
	down := u.is("ActiveState", "inactive", "failed")
	hasJob := !u.is("Job", "", "0")
	switch {
	case down && u.is("LoadState", "masked"):
		return masked
	case down && u.is("LoadState", "error", "bad-setting"):
		return invalid
	case u.awaitsRestart():
		return restarting
	case down && hasJob && o.manager.blocker(u) != "":
		return queued
	// A restart loop passes through every other state, so a run is part of it until it has outlived the one before.
	case (!down || hasJob) && u.restarts() > 0 && u.youngerThan(u.probation(), now):
		return restarting
	case u.active():
		return running
	case u.is("ActiveState", "deactivating") && u.is("Result", "timeout"):
		return timingOut
	case u.is("ActiveState", "deactivating"):
		return stopping
	case u.is("ActiveState", "activating"), hasJob:
		return starting
	case u.is("ActiveState", "failed"):
		return failed
	}
	return notStarted
}

// hasReportedReady is true of a service that has told systemd that it serves.
func (u *unit) hasReportedReady() bool {
	return u.active() && strings.HasPrefix(u.properties["Type"], "notify")
}

func (u *unit) awaitsRestart() bool {
	return strings.Contains(u.properties["SubState"], "auto-restart")
}

// probation is how long a run after a restart may still fail as the one before it did.
func (u *unit) probation() time.Duration {
	if last := u.lastEndedRun().length(); last < longestFailedRun {
		return max(settleTime, 2*last)
	}
	return settleTime
}

// hasJustStarted is false of a run that has far outlived the one before, as the first after a repair does.
func (u *unit) hasJustStarted(now time.Duration) bool {
	limit := briefRun
	if last := u.lastEndedRun().length(); last > 0 {
		limit = min(limit, 2*last)
	}
	return u.youngerThan(limit, now)
}

func (u *unit) youngerThan(limit, now time.Duration) bool {
	started := u.time("ExecMainStart")
	// The start time is 0 during ExecStartPre. It is in the future if LXC shows the container's own uptime.
	return started == 0 || (now-started).Abs() < limit
}

// dead reports whether the unit will not serve unless somebody repairs it.
func (f finding) dead() bool {
	u := f.unit
	if f.state != restarting {
		return f.state == failed || f.state == masked
	}
	// A run in progress may be the first after a repair. And the count may be months old, so the last run must have been brief.
	served := u.time("ActiveEnter") >= u.time("ExecMainStart") && u.time("ActiveExit")-u.time("ActiveEnter") >= healthyTime
	return u.awaitsRestart() && u.restarts() >= loopRestarts && !served
}

// looping reports whether the unit has restarted several times, and has not been up for long since.
func (f finding) looping() bool {
	return f.state == restarting && f.unit.restarts() >= loopRestarts && (f.unit.awaitsRestart() || f.justStarted)
}

// mayServe reports whether the unit can come to serve with nobody's help.
func (f finding) mayServe() bool { return f.state >= running && !f.dead() }

// canAccept reports whether a connection that was accepted can have been the owner's.
func (f finding) canAccept() bool {
	return f.listener.active() || f.service.awaitsRestart() || !f.service.is("ActiveState", "", "inactive", "failed")
}

// blocker returns the unit whose job u's job waits for, directly or through others.
func (m *manager) blocker(u *unit) string {
	var last string
	seen := map[string]bool{u.name(): true}
	for next := []*unit{u}; len(next) > 0; next = next[1:] {
		for _, name := range slices.Sorted(strings.FieldsSeq(next[0].properties["After"])) {
			job := find(m.jobs, name)
			if job.name() == "" || seen[name] {
				continue
			}
			if job.is("ActiveState", "activating", "deactivating") {
				return name
			}
			seen[name] = true
			last = name
			next = append(next, job)
		}
	}
	return last
}

// reportedState is the state in the words of systemctl status.
func (u *unit) reportedState() string {
	active, sub := u.properties["ActiveState"], u.properties["SubState"]
	switch {
	case active == "inactive" && !u.is("LoadState", "loaded"), active == "failed" && u.is("LoadState", "masked"):
		return u.properties["LoadState"]
	case active == sub || sub == "":
		return active
	}
	return active + " (" + sub + ")"
}

// weight breaks a tie in favor of the unit that was meant to run, as of RKE2's server and agent.
func (f finding) weight() int {
	if f.unit.is("UnitFileState", "enabled", "enabled-runtime") {
		return 1
	}
	return 0
}
