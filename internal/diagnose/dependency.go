package diagnose

import (
	"slices"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// withDependency follows a runtime to the one that it passes requests on to, as cri-dockerd to Docker, and Docker to containerd.
// own is what was found of the runtime itself. p is its process, or nil.
func (r *report) withDependency(own Diagnosis, d daemon, settings string, p *process, t Trouble) Diagnosis {
	// The catalog has no cycle, but a process's settings could name its own socket.
	const deepest = 2
	if d.DependsOn == "" || t.Symptom == Explained || t.depth >= deepest || p != nil && p.otherRoot {
		return own
	}
	next := Trouble{Symptom: unprobed, Lasted: t.Lasted, depth: t.depth + 1}
	var other Diagnosis
	if child := r.managedDaemon(p, runtimes.Named(d.DependsOn)); child != nil {
		other = r.explainManaged(child, next)
	} else if s, known := r.dependencySocket(d, settings); known {
		other = r.explain([]socket{s}, next.at(s, r))
		// The socket was not probed, so a daemon that is out of sight may be serving it.
		mayBeHidden := s.present && (!r.wholeMachine || s.mounted != "")
		if mayBeHidden && other.rank <= stopped && other.Unit == "" {
			return own
		}
		if other.rank < healthy && !s.present {
			other.rank = stopped
			other.Cause = "its socket " + text.Sanitize(s.path) + " does not exist"
			other.Hint = "start " + d.DependsOn + ", or correct that address in the settings of " + d.Name
		}
	}

	// A daemon that has failed for a reason of its own may have left its dependency stopped.
	matters := other.rank >= exitedWithError && other.rank != underWay
	if own.rank == healthy || own.rank == underWay {
		matters = other.rank >= stopped
	}
	if !matters || other.Cause == "" {
		return own
	}
	if own.rank == broken {
		own.Cause += "; it depends on " + d.DependsOn + ", and " + other.Cause
	} else {
		own.Cause = d.Name + " depends on " + d.DependsOn + ", and " + other.Cause
		own.rank = broken
	}
	own.Hint = other.Hint
	own.blocked = other.blocked
	if own.startAgain != "" {
		own.Hint += withCommand(", then start "+d.Name+" again", own.startAgain)
	}
	if t.answers() {
		own.Hint += "; if that does not help, {usual}"
	}
	return own
}

// managedDaemon returns the daemon of a runtime that p has started for itself, or nil.
func (r *report) managedDaemon(p *process, d daemon) *process {
	for _, child := range r.processes {
		if p != nil && child.parent == p && child.runs(d) {
			return child
		}
	}
	return nil
}

func (r *report) explainManaged(child *process, t Trouble) Diagnosis {
	s := socket{related: true}
	if addresses := child.addresses(); len(addresses) > 0 {
		s.path = addresses[0]
	}
	if child.listenerOn(s).path == "" && !child.denied {
		t.Symptom = Missing
	}
	return r.suspect(child, s, t).explain()
}

// dependencySocket returns the socket that a daemon with these settings connects to, if the report has it.
func (r *report) dependencySocket(d daemon, settings string) (socket, bool) {
	path := runtimes.Named(d.DependsOn).DefaultSocket("")
	named := lastMatch(d.DependencyAddress, settings)
	if named != "" {
		path = canonical(named)
	}
	i := slices.IndexFunc(r.related, func(s socket) bool { return s.path == path })
	if i < 0 {
		return socket{}, false
	}
	s := r.related[i]
	return s, named != "" || s.present || !d.BringsDependency
}

// at gives the symptom that a probe of a dependency's socket would see, as far as the report shows.
func (t Trouble) at(s socket, r *report) Trouble {
	switch p := r.processOwning(s); {
	case !s.present:
		t.Symptom = Missing
	case p == nil, !p.denied && p.listenerOn(s).path == "":
		t.Symptom = Refusing
	}
	return t
}
