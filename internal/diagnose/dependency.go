package diagnose

import (
	"cmp"
	"slices"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// withDependency adds what is wrong with the runtime that d passes requests on to, as cri-dockerd does to Docker,
// and Docker to containerd. own is what was found of d itself, and p is its process, or nil.
func (r *report) withDependency(own Diagnosis, d daemon, settings string, p *process, t Trouble) Diagnosis {
	if d.DependsOn == "" || t.Symptom == Explained || p != nil && p.otherRoot {
		return own
	}
	other := r.dependencyTrouble(d, settings, p)
	if other.Cause == "" {
		return own
	}
	if own.rank == broken {
		own.Cause += "; it depends on " + d.DependsOn + ", and " + other.Cause
	} else {
		own.Cause = d.Name + " depends on " + d.DependsOn + ", and " + other.Cause
	}
	own.rank = broken
	own.blocked = other.blocked
	own.Hint = other.Hint
	if own.startAgain != "" {
		own.Hint += withCommand(", then start "+d.Name+" again", own.startAgain)
	}
	return own
}

// dependencyTrouble finds a process that is held up, or a unit that has failed. The dependency's socket is not probed.
func (r *report) dependencyTrouble(d daemon, settings string, p *process) Diagnosis {
	dependency := runtimes.Named(d.DependsOn)
	named := lastMatch(d.DependencyAddress, settings)
	s := socket{path: canonical(cmp.Or(named, dependency.DefaultSocket("")))}
	server := r.processOwning(s)
	isOwnChild := func(child *process) bool { return p != nil && child.parent == p && child.runs(dependency) }
	if i := slices.IndexFunc(r.processes, isOwnChild); i >= 0 {
		server = r.processes[i]
	}
	if server != nil {
		other := r.suspect(server, s, Trouble{})
		if o := other.obstacle(); o.cause != "" {
			found := newDiagnosis(broken, other.name()+" is held up: "+o.cause, o.hint)
			found.blocked = true
			return found
		}
		return Diagnosis{}
	}
	if named == "" && d.BringsDependency {
		return Diagnosis{}
	}
	findings, _ := r.examineUnits([]socket{s}, Trouble{Symptom: Refusing})
	for _, f := range findings {
		if f.state == failed || f.state == restarting || f.state == masked {
			return r.explainByUnit(f, Trouble{})
		}
	}
	return Diagnosis{}
}
