// Package diagnose says why a daemon is not serving, from three sources: its process, its systemd unit and its log.
//
// [Command] gathers the evidence on the node, and [Trouble.Diagnose] judges it. Each source offers a diagnosis, and
// the one with the highest rank is reported. A diagnosis states only what was seen, blames a process or unit only if
// that is known to own the socket, and never replaces what the daemon itself has answered.
package diagnose

import (
	"cmp"
	"slices"

	"github.com/runtimewait/runtimewait/internal/probe"
)

// Diagnosis is why a daemon is not serving. Its exported texts are safe to print, and Cause does not change while the state stays the same.
type Diagnosis struct {
	probe.Diagnosis
	// Dead is set if the unit has failed, is masked or is in a crash loop, and no other runtime is on its way.
	// In a crash loop it is set only between two runs, because any run may be the first after a repair.
	Dead bool

	rank rank
	// looping is set if the unit has restarted several times, its present run has only just begun, and no other runtime is on its way.
	looping bool
	// crashed is set if Cause is how the latest run ended, and young if it is only about a run that has just begun.
	crashed, young bool
	// blocked is set if Cause is something in the way of a live process, which cannot be seen once that has exited.
	blocked bool
	// logFile is where a live daemon's output goes, so that it can be read once the daemon has gone.
	logFile string
	// startAgain is the command that starts a failed unit, or "".
	startAgain string
}

// rank is the one order of precedence among diagnoses, whichever source they come from.
type rank int

const (
	unknown         rank = iota
	guess                // no owner is known, but something may help
	healthy              // nothing is seen to be wrong with the daemon
	stopped              // it was never started, or is masked
	leftTraces           // it is gone, and left an exit status
	elsewhere            // it runs, and listens on another socket
	exitedWithError      // it is gone, and its log says why
	underWay             // it is starting, queued or silent
	broken               // its unit has failed, or something is in its process's way
)

func newDiagnosis(rank rank, cause, hint string) Diagnosis {
	return Diagnosis{Diagnosis: probe.Diagnosis{Cause: cause, Hint: hint}, rank: rank}
}

// highest returns the first of those with the highest rank.
func highest(found ...Diagnosis) Diagnosis {
	return slices.MaxFunc(found, func(a, b Diagnosis) int { return cmp.Compare(a.rank, b.rank) })
}

// Diagnose judges the output of [Command], which may follow a login banner or be cut short.
func (t Trouble) Diagnose(stdout string) Diagnosis {
	r := parse(stdout)
	if t.accepts() && t.Symptom != Restarting {
		r.sockets = slices.DeleteFunc(r.sockets, func(s socket) bool { return !s.present && !isTCP(s.path) })
	}
	d := r.explain(r.sockets, t)
	if d.rank <= stopped && d.rank != healthy && !t.accepts() {
		d.Cause = join(d.Cause, "; ", r.namedLogNote(t))
	}
	d.FollowsAnswer = t.answers()
	d.NoSystemd = r.noSystemd
	return d
}

func (r *report) explain(sockets []socket, t Trouble) Diagnosis {
	if i := slices.IndexFunc(sockets, func(s socket) bool { return s.staleMount != "" }); i >= 0 && !t.accepts() {
		return staleMount(sockets[i])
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
	var found []Diagnosis
	if len(findings) > 0 {
		found = append(found, r.explainByUnits(findings, suspects, sure, t))
	}
	for _, s := range suspects {
		found = append(found, r.withDependency(s.explain(), s.runtime(), s.process.settings(), s.process, t))
	}
	for _, s := range ownerless {
		found = append(found, r.explainAbsence(s, t))
	}
	if len(findings) == 0 && len(suspects) == 0 {
		found = append(found, r.explainNoOwner(sockets, sure, t))
	}
	return highest(found...)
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
			f := o.examine(r, t)
			// A daemon that keeps dying may have made its unit fail since the probe.
			if !t.accepts() || f.canAccept() || t.Symptom == Restarting && f.state == failed && f.unit.restarts() > 0 {
				findings = append(findings, f)
			}
		}
	}
	return findings, sure
}

// explainByUnits describes the unit that explains most, and decides whether waiting for it is hopeless.
func (r *report) explainByUnits(findings []finding, suspects []suspect, sure bool, t Trouble) Diagnosis {
	best := slices.MaxFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.state, b.state), cmp.Compare(a.weight(), b.weight()))
	})
	d := r.explainByUnit(best, t)
	if i := slices.IndexFunc(suspects, func(s suspect) bool { return s.unit == best.unit }); i >= 0 {
		s := suspects[i]
		if s.saysMoreThan(best.state) {
			return Diagnosis{}
		}
		if o := s.obstacle(); o.cause != "" {
			d.Cause += "; now " + o.cause
			d.Hint = o.hint
		}
	}

	otherUnit := slices.ContainsFunc(findings, func(f finding) bool { return f.unit != best.unit && f.mayServe() })
	// A live daemon may come to serve even if systemd has given up on it.
	otherProcess := slices.ContainsFunc(suspects, func(s suspect) bool { return !s.isRunOfLoop(best) })
	alone := sure && r.allDaemons && !otherUnit && !otherProcess
	d.Dead = alone && best.dead()
	d.looping = alone && best.looping()
	if d.rank > stopped || best.state == running {
		d = r.withDependency(d, best.runtime, best.service.settings(), nil, t)
	}
	if d.Dead {
		d.rank = broken
	}
	return d
}

// saysMoreThan reports whether the process explains more than its unit, which is in the given state.
func (s suspect) saysMoreThan(unit state) bool {
	switch unit {
	case running, notListening:
		return true
	case starting:
		// That a dependency answers is only assumed, and systemd knows better.
		return s.trouble.Symptom != unprobed
	case socketGone:
		// A supervisor never listens on the socket itself.
		return !s.process.denied && !s.process.runtime().Supervisor
	}
	return false
}

// isRunOfLoop reports whether the process is only the latest run of a unit that keeps restarting.
func (s suspect) isRunOfLoop(f finding) bool {
	return s.unit == f.service && f.state == restarting && s.process.age(s.clock) < briefRun
}
