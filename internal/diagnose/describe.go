package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

func (f finding) describe(symptom Symptom) Diagnosis {
	u := f.unit
	name := text.Sanitize(u.name())
	d := Diagnosis{Unit: name, State: text.Sanitize(u.reportedState()), Restarts: u.restarts()}
	systemctl := func(verb string) string { return u.scope.systemctl(verb, name) }

	line, fromFile := u.lastWords()
	if f.state == failed || f.state == restarting {
		line, fromFile = u.failure()
		d.LastError = line
	}
	readLog := u.scope.journalctl(name)
	if fromFile {
		readLog = "tail -n 100 " + text.Sanitize(u.file.path)
	}
	stuck := func(doing string) (cause, hint string) {
		return join(name+" "+doing, "; its last log line is: ", line), "allow more time, or read its log (" + readLog + ")"
	}

	switch f.state {
	case idle:
	case masked:
		d.Cause, d.Hint = name+" is masked", "unmask and start it ("+systemctl("unmask")+" && "+systemctl("start")+")"
	case notStarted:
		d.Cause, d.Hint = join(name+" is not started", ": ", quote(u.lastRun().declined)), "start it ("+systemctl("start")+")"
	case invalid:
		d.Cause, d.Hint = name+" has an invalid unit file", "see what is wrong with it ("+systemctl("status")+")"
	case running:
		if symptom == Silent {
			d.Cause, d.Hint = stuck("is running but does not answer")
		}
	case stopping:
		d.Cause, d.Hint = stuck("is stopping")
	case queued:
		blocker := text.Sanitize(f.manager.blocker(u))
		d.Cause = name + " is queued behind " + blocker
		d.Hint = "see the queue (" + u.scope.systemctl("list-jobs", "") + "); if this wait is part of " + blocker + ", run it after " + name + " instead"
	case starting:
		d.Cause, d.Hint = stuck("is starting")
	case socketGone:
		doing := "running"
		if u == f.listener {
			doing = "listening"
		}
		d.Cause = name + " is " + doing + ", but its socket " + text.Sanitize(f.socket.path) + " is gone"
		d.Hint = "restart it to recreate the socket (" + systemctl("restart") + ")"
		if u == f.listener && f.service.active() { // a socket unit does not start while its service runs
			d.Hint = "restart it to recreate the socket (" + u.scope.systemctl("stop", text.Sanitize(f.service.name())) + " && " + systemctl("restart") + ")"
		}
	case timingOut:
		d.Cause, _ = stuck("has timed out")
		d.Hint = "read its log (" + readLog + ")"
	case failed:
		d.Cause = name + " has failed: " + cmp.Or(line, "its result is "+text.Sanitize(u.properties["Result"]))
		restart := systemctl("restart")
		if u.restarts() > 0 || u.is("Result", "start-limit-hit") { // systemd refuses to start it until then
			restart = systemctl("reset-failed") + " && " + restart
		}
		d.Hint = "read its log (" + readLog + "), fix the cause and start it again (" + restart + ")"
	case restarting:
		d.Cause = join(fmt.Sprintf("%s is restarting (restart count %d)", name, u.restarts()), ": ", line)
		d.Hint = "read its log (" + readLog + ") and fix the cause"
	}
	return d
}

func staleMount(s socket) Diagnosis {
	d := Diagnosis{
		Cause: "the bind mount of " + text.Sanitize(s.staleMount) + " is stale: its source was deleted, as happens when the runtime restarts",
		Hint:  "restart this container, and mount a directory that outlives the runtime, such as /run",
	}
	if s.staleMount == s.path {
		d.Hint = "restart this container, and mount the socket's directory instead of the socket"
	}
	return d
}

// usualOwners returns the daemons whose default sockets were asked about, each with the systemd that would run it.
func (r *report) usualOwners() (found []daemon, managers []*manager) {
	for _, s := range r.sockets {
		for _, m := range r.managers {
			for _, d := range runtimes.All {
				if !s.mounted && s.path == r.defaultSocket(d, m.scope) {
					found, managers = append(found, d), append(managers, m)
				}
			}
		}
	}
	return found, managers
}

// askByHand is for a systemd that refused or did not answer in time.
func (r *report) askByHand() Diagnosis {
	usual, managers := r.usualOwners()
	const lead = "systemd could not be queried, so check by hand "
	switch {
	case len(usual) == 0:
		return Diagnosis{}
	case len(r.sockets) > 1:
		return Diagnosis{Hint: lead + "(systemctl list-units --state=failed,activating)"}
	}
	var names []string
	for _, d := range usual {
		names = append(names, d.Services[0])
	}
	return Diagnosis{Hint: lead + "(" + managers[0].scope.systemctl("status", strings.Join(names, " ")) + ")"}
}

// noOwner is for missing sockets that no installed unit owns.
func (r *report) noOwner() Diagnosis {
	usual, managers := r.usualOwners()
	if len(usual) == 0 {
		return Diagnosis{}
	}
	for i, d := range usual {
		for _, name := range d.Services {
			service := find(managers[i].units, name)
			if !service.installed() {
				continue
			}
			addresses := append(service.addresses(d), find(managers[i].units, d.SocketUnit).listens()...)
			if j := slices.IndexFunc(addresses, func(a string) bool { return strings.HasPrefix(a, "/") }); j >= 0 {
				return Diagnosis{Hint: name + " is configured for " + quote(addresses[j]) + ": name that socket"}
			}
			return Diagnosis{}
		}
	}
	if len(r.sockets) > 1 {
		return Diagnosis{Cause: "no container runtime is installed as a systemd service", Hint: "install containerd, CRI-O or Docker, or name the runtime's socket"}
	}
	var products []string
	for _, d := range usual {
		products = append(products, d.Name)
	}
	product := strings.Join(slices.Compact(products), " or ")
	d := Diagnosis{Cause: product + " is not installed as a systemd service", Hint: "install " + product + ", or name the socket of the runtime that this node has"}
	if len(usual) == 1 {
		d.Unit, d.State = usual[0].Services[0], "not-found"
	}
	return d
}
