// Package diagnose says why a daemon is not serving, from its systemd unit, its journal or its log file.
//
// [Command] gathers the evidence on the node, and [Diagnose] judges it. A unit is named only
// if it is known to own the socket, and what cannot be read leads to no diagnosis.
package diagnose

import (
	"cmp"
	"slices"
)

// Symptom is what the probes have seen of a socket.
type Symptom int

// The symptoms.
const (
	Missing    Symptom = iota // there is no socket
	Refusing                  // nothing listens on it
	Silent                    // it accepts connections and does not answer
	Restarting                // it answers, but has restarted or is still initializing
)

// Diagnosis is why a daemon is not serving. Its texts are safe to print, and do not change while the state stays the same.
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
	// Hint has the command that fixes it or shows more. It may be set without a Cause.
	Hint string
	// Dead is set if the unit has failed, is masked or is in a crash loop, and no other runtime is on its way.
	// In a crash loop it is set only between two runs, because any run may be the first after a repair.
	Dead bool
	// Looping is set if the unit has restarted several times, its present run has only just begun, and no other runtime is on its way.
	Looping bool
}

// Diagnose judges the output of [Command], which may follow a login banner or be cut short.
func Diagnose(stdout string, symptom Symptom) Diagnosis {
	r := parse(stdout)
	accepts := symptom == Silent || symptom == Restarting
	if symptom == Silent {
		r.sockets = slices.DeleteFunc(r.sockets, func(s socket) bool { return !s.present })
	}
	if i := slices.IndexFunc(r.sockets, func(s socket) bool { return s.staleMount != "" }); i >= 0 && !accepts {
		return staleMount(r.sockets[i])
	}
	if len(r.managers) == 0 {
		return Diagnosis{}
	}
	if r.now == 0 {
		return r.askByHand()
	}

	var findings []finding
	sure := true
	for _, s := range r.sockets {
		owners, known := r.owners(s)
		sure = sure && known
		for _, o := range owners {
			if f := o.examine(r.now, symptom); !accepts || f.canAccept() {
				findings = append(findings, f)
			}
		}
	}
	switch {
	case len(findings) > 0:
		best := slices.MaxFunc(findings, func(a, b finding) int {
			return cmp.Or(cmp.Compare(a.state, b.state), cmp.Compare(a.weight(), b.weight()))
		})
		d := best.describe(symptom)
		alone := sure && !slices.ContainsFunc(findings, func(f finding) bool { return f.unit != best.unit && f.mayServe() })
		d.Dead, d.Looping = alone && best.dead(), alone && best.looping()
		return d
	case slices.ContainsFunc(r.managers, func(m *manager) bool { return !m.answered }):
		return r.askByHand()
	case sure && symptom == Missing:
		return r.noOwner()
	}
	return Diagnosis{}
}

// weight breaks a tie in favor of the unit that was meant to run, as of RKE2's server and agent.
func (f finding) weight() int {
	if f.unit.is("UnitFileState", "enabled", "enabled-runtime") {
		return 1
	}
	return 0
}
