// Package diagnose says why a daemon is not serving, from three sources: its process, its systemd unit and its log.
//
// [Command] gathers the evidence on the node, and [Trouble.Diagnose] judges it. Each source offers explanations, of which
// the one with the highest rank is reported, and one rule (pick) chooses the line to quote from any log.
// A process or unit is blamed only if it is known to own the socket.
package diagnose

import (
	"cmp"
	"slices"
)

// Diagnosis is why a daemon is not serving. Its texts, other than LogFile, are safe to print,
// and do not change while the state stays the same.
type Diagnosis struct {
	// Unit is "" if no unit is known to own a socket.
	Unit string
	// State is as systemctl status shows it, such as "failed", "activating (auto-restart)", "masked" or "not-found".
	State    string
	Restarts int
	// LastError explains the latest failure of a unit that has failed or is restarting.
	LastError string

	// Cause leads the message. It is "" if nothing is known.
	Cause string
	// Hint has the command that fixes it or shows more. The fault's usual hint stands in for "" and for {usual}.
	Hint string
	// ReadLog, the command that shows the daemon's log, and NoSystemd help to make that usual hint fit.
	ReadLog   string
	NoSystemd bool
	// LogFile is where a live daemon's output goes, so that it can be read once the daemon has gone.
	LogFile string

	// Blocked is set if Cause is something in the way of a live process, which cannot be seen once that has exited.
	Blocked bool
	// Crashed is set if a daemon that no unit runs has exited with an error.
	Crashed bool
	// Dead is set if the unit has failed, is masked or is in a crash loop, and no other runtime is on its way.
	// In a crash loop it is set only between two runs, because any run may be the first after a repair.
	Dead bool
	// Looping is set if the unit has restarted several times, its present run has only just begun, and no other runtime is on its way.
	Looping bool
}

// rank is the one order of precedence among explanations, whichever source they come from.
type rank int

const (
	unknown         rank = iota
	guess                // no owner is known, but something may help
	healthy              // nothing is seen to be wrong with the daemon
	stopped              // it was never started, or is masked
	exitedQuietly        // it is gone, and its log has no error
	leftTraces           // it is gone, and left a stale pid file or an exit status
	elsewhere            // it runs, and listens on another socket
	exitedWithError      // it is gone, and its log says why
	exitedAndBarred      // and what stops it is still there
	underWay             // it is starting, queued or silent
	broken               // its unit has failed, or something is in its process's way
)

type explanation struct {
	Diagnosis
	rank rank
	// restart is the command that starts a failed unit again, or "".
	restart string
}

// Diagnose judges the output of [Command], which may follow a login banner or be cut short.
func (t Trouble) Diagnose(stdout string) Diagnosis {
	r := parse(stdout)
	if t.accepts() && t.Symptom != Restarting {
		r.sockets = slices.DeleteFunc(r.sockets, func(s socket) bool { return !s.present && !isTCP(s.path) })
	}
	e := r.explain(r.sockets, t)
	if e.rank <= stopped && e.rank != healthy && !t.accepts() {
		e.Cause = join(e.Cause, "; ", r.namedLogNote(t))
	}
	e.NoSystemd = r.noSystemd
	return e.Diagnosis
}

// explain returns the explanation with the highest rank. Of equals, the first counts.
func (r *report) explain(sockets []socket, t Trouble) explanation {
	if i := slices.IndexFunc(sockets, func(s socket) bool { return s.staleMount != "" }); i >= 0 && !t.accepts() {
		return explanation{Diagnosis: staleMount(sockets[i]), rank: broken}
	}
	var suspects []suspect
	var ownerless []socket
	for _, s := range sockets {
		if p := r.processOwning(s); p != nil {
			suspects = append(suspects, r.suspect(p, s, t))
		} else {
			ownerless = append(ownerless, s)
		}
	}

	findings, sure := r.examineUnits(sockets, t)
	var found []explanation
	if len(findings) > 0 {
		found = append(found, r.explainByUnits(findings, suspects, sure, t))
	}
	for _, s := range suspects {
		found = append(found, r.withDependency(s.explain(), s.runtime(), s.process.settings(), s.process, t))
	}
	for _, s := range ownerless {
		if t.accepts() {
			found = append(found, r.unseenServer(s, t))
		} else {
			found = append(found, r.explainAbsence(s, t)...)
		}
	}
	if len(findings) == 0 && len(suspects) == 0 {
		found = append(found, r.explainNoOwner(sockets, sure, t))
	}
	return slices.MaxFunc(found, func(a, b explanation) int { return cmp.Compare(a.rank, b.rank) })
}

// examineUnits returns the state of each unit that owns a socket. sure is false if something else may serve one too.
func (r *report) examineUnits(sockets []socket, t Trouble) (findings []finding, sure bool) {
	if r.now == 0 {
		return nil, false
	}
	sure = true
	for _, s := range sockets {
		owners, known := r.owners(s)
		sure = sure && known
		for _, o := range owners {
			f := o.examine(r.now, t.Symptom)
			if !t.accepts() || f.canAccept() {
				findings = append(findings, f)
			}
		}
	}
	return findings, sure
}

// explainByUnits describes the unit that explains most, and decides whether waiting for it is hopeless.
func (r *report) explainByUnits(findings []finding, suspects []suspect, sure bool, t Trouble) explanation {
	best := slices.MaxFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.state, b.state), cmp.Compare(a.weight(), b.weight()))
	})
	e := r.explainByUnit(best, t)
	if i := slices.IndexFunc(suspects, func(s suspect) bool { return s.unit == best.unit }); i >= 0 {
		s := suspects[i]
		if s.saysMoreThan(best.state) {
			return explanation{}
		}
		if o := s.obstacle(); o.cause != "" {
			e.Cause += "; now " + o.cause
			e.Hint = o.hint
		}
	}

	otherUnit := slices.ContainsFunc(findings, func(f finding) bool { return f.unit != best.unit && f.mayServe() })
	// A live daemon may come to serve even if systemd has given up on it.
	otherProcess := slices.ContainsFunc(suspects, func(s suspect) bool { return !s.isTurnOfLoop(best) })
	// A daemon that answers is not dead, whatever becomes of it next.
	alone := t.Symptom <= Restarting && sure && r.allDaemons && !otherUnit && !otherProcess
	e.Dead = alone && best.dead()
	e.Looping = alone && best.looping()
	if e.rank > stopped || best.state == running {
		e = r.withDependency(e, best.runtime, best.service.settings(), nil, t)
	}
	if e.Dead {
		e.rank = broken
	}
	return e
}

// saysMoreThan reports whether the process explains more than its unit, which is in the given state.
func (s suspect) saysMoreThan(unit state) bool {
	switch unit {
	case running:
		return true
	case starting:
		// A dependency is not probed. That it answers is only assumed, and systemd knows better.
		return !s.socket.related || !s.trouble.answers()
	case socketGone:
		// A supervisor never listens on the socket itself.
		return !s.process.denied && !s.process.runtime().Supervisor
	}
	return false
}

// isTurnOfLoop reports whether the process is only the latest run of a unit that keeps restarting.
func (s suspect) isTurnOfLoop(f finding) bool {
	return s.unit == f.service && f.state == restarting && s.process.age(s.clock) < briefRun
}

// explainNoOwner is for sockets that neither a unit nor a process is known to own.
func (r *report) explainNoOwner(sockets []socket, sure bool, t Trouble) explanation {
	unanswered := r.now == 0 || slices.ContainsFunc(r.managers, func(m *manager) bool { return !m.answered })
	switch {
	case len(r.managers) == 0 && !t.accepts():
		return r.notRunning(sockets, t)
	case len(r.managers) == 0, t.answers() && t.Symptom != Restarting:
		return explanation{}
	case unanswered:
		return explanation{Diagnosis: r.askByHand(sockets), rank: healthy}
	case sure && t.Symptom == Missing:
		if d := r.noOwner(sockets); d.Hint != "" {
			return explanation{Diagnosis: d, rank: stopped}
		}
	}
	return explanation{}
}
