package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// explainByUnit says what a unit is doing.
func (r *report) explainByUnit(f finding, t Trouble) explanation {
	u := f.unit
	name := text.Sanitize(u.name())
	d := explanation{Diagnosis: u.identity(), rank: f.rank()}
	systemctl := func(verb string) string { return u.scope.systemctl(verb, name) }

	files := r.logsOf(f.runtime, f.socket)
	line := u.lastWords(files)
	if f.state == failed || f.state == restarting {
		line = u.failure(files)
		d.LastError = line.text
	}
	readLog := u.scope.journalctl(name)
	if line.path != "" {
		readLog = tailCommand(line.path)
	}
	d.ReadLog = readLog
	stuck := func(doing string) (cause, hint string) {
		hint = "read its log (" + readLog + ")"
		if u.youngerThan(longTime, r.now) || f.state == stopping {
			hint = "allow more time, or " + hint
		}
		return join(name+" "+doing, "; ", line.inUse()), hint
	}

	switch f.state {
	case idle:
	case masked:
		d.Cause = name + " is masked"
		unmask := systemctl("unmask")
		if u.is("UnitFileState", "masked-runtime") {
			unmask = systemctl("unmask --runtime")
		}
		d.Hint = "unmask and start it (" + unmask + " && " + systemctl("start") + ")"
	case notStarted:
		d.Cause, d.Hint = f.whyNotStarted()
	case invalid:
		d.Cause = name + " has an invalid unit file"
		d.Hint = "see what is wrong with it (" + systemctl("status") + ")"
	case running:
		if t.Symptom == Silent {
			d.rank = underWay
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
		d.Cause = name + " has failed: " + cmp.Or(line.text, "its result is "+text.Sanitize(u.properties["Result"]))
		d.restart = u.restartCommand()
		d.Hint = "read its log (" + readLog + "), fix the cause and start it again (" + d.restart + ")"
	case restarting:
		d.Cause = join(fmt.Sprintf("%s is restarting (restart count %d)", name, u.restarts()), ": ", line.text)
		d.Hint = "read its log (" + readLog + ") and fix the cause"
	}
	return d
}

// whyNotStarted is for a unit that is down and has not failed.
func (f finding) whyNotStarted() (cause, hint string) {
	u := f.unit
	name := text.Sanitize(u.name())
	declined := quote(u.lastRun().declined)
	cause = name + " is not started"
	hint = "start it (" + u.scope.systemctl("start", name) + ")"
	required, problem := f.manager.brokenRequirement(u)
	required = text.Sanitize(required)
	switch {
	case required != "":
		if !strings.HasPrefix(declined, "Dependency failed") { // any other reason is from an earlier start
			declined = ""
		}
		cause += ": " + join(strings.TrimSuffix(declined, "."), "; ", "it requires "+required+", which "+problem)
		hint = "repair that unit (" + u.scope.systemctl("status", text.ShellLine(required)) + "), then " + hint
	case declined != "":
		cause += ": " + declined
		hint = "see what it needs (" + u.scope.systemctl("status", name) + "), provide that and " + hint
	}
	return cause, hint
}

// restartCommand starts a unit that has failed, with the steps that systemd would otherwise refuse it for.
func (u *unit) restartCommand() string {
	name := text.Sanitize(u.name())
	command := u.scope.systemctl("restart", name)
	if u.restarts() > 0 || u.is("Result", "start-limit-hit") || u.lastRun().hitStartLimit {
		command = u.scope.systemctl("reset-failed", name) + " && " + command
	}
	if u.is("NeedDaemonReload", "yes") {
		command = u.scope.systemctl("daemon-reload", "") + " && " + command
	}
	return command
}

func (u *unit) identity() Diagnosis {
	if u.name() == "" {
		return Diagnosis{}
	}
	return Diagnosis{Unit: text.Sanitize(u.name()), State: text.Sanitize(u.reportedState()), Restarts: u.restarts()}
}

func (f finding) rank() rank {
	switch {
	case f.state == idle, f.state == running:
		return healthy
	case f.state < running:
		return stopped
	case f.state < socketGone:
		return underWay
	}
	return broken
}

// usualOwners returns the daemons whose default sockets were asked about, each with the systemd that would run it.
func (r *report) usualOwners(sockets []socket) (found []daemon, managers []*manager) {
	for _, s := range sockets {
		for _, m := range r.managers {
			for _, d := range runtimes.All {
				if s.mounted == "" && s.path == r.defaultSocket(d, m.scope) {
					found = append(found, d)
					managers = append(managers, m)
				}
			}
		}
	}
	return found, managers
}

// askByHand is for a systemd that refused or did not answer in time.
func (r *report) askByHand(sockets []socket) Diagnosis {
	usual, managers := r.usualOwners(sockets)
	const lead = "systemd could not be queried, so check by hand "
	switch {
	case len(usual) == 0:
		return Diagnosis{}
	case len(sockets) > 1:
		return Diagnosis{Hint: lead + "(systemctl list-units --state=failed,activating)"}
	}
	var names []string
	for _, d := range usual {
		names = append(names, d.Services[0])
	}
	return Diagnosis{Hint: lead + "(" + managers[0].scope.systemctl("status", strings.Join(names, " ")) + ")"}
}

// noOwner is for missing sockets that no installed unit owns.
func (r *report) noOwner(sockets []socket) Diagnosis {
	usual, managers := r.usualOwners(sockets)
	if len(usual) == 0 {
		return Diagnosis{}
	}
	for i, d := range usual {
		for _, service := range managers[i].servicesOf(d) {
			if !service.installed() {
				continue
			}
			addresses := append(service.addresses(d), find(managers[i].units, d.SocketUnit).listens()...)
			if j := slices.IndexFunc(addresses, func(a string) bool { return strings.HasPrefix(a, "/") }); j >= 0 {
				return Diagnosis{Hint: text.Sanitize(service.name()) + " is configured for " + quote(addresses[j]) + ": name that socket"}
			}
			return Diagnosis{}
		}
	}
	if len(sockets) > 1 {
		return Diagnosis{Cause: "no container runtime is installed as a systemd service", Hint: "install containerd, CRI-O or Docker, or name the runtime's socket"}
	}
	var products []string
	for _, d := range usual {
		products = append(products, d.Name)
	}
	product := strings.Join(slices.Compact(products), " or ")
	d := Diagnosis{Cause: product + " is not installed as a systemd service", Hint: "install " + product + ", or name the socket of the runtime that this node has"}
	if len(usual) == 1 {
		d.Unit = usual[0].Services[0]
		d.State = "not-found"
	}
	return d
}
