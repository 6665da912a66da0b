package diagnose

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// explainByUnit says what a unit is doing.
func (r *report) explainByUnit(f finding, t Trouble) Diagnosis {
	u := f.unit
	name := text.Sanitize(u.name())
	d := u.identity()
	d.rank = f.rank()
	systemctl := func(verb string) string { return u.scope.systemctl(verb, name) }

	files := r.logsOf(f.runtime, f.socket)
	line := u.currentLine(files)
	if f.state == failed || f.state == restarting {
		line = u.failure(files)
		d.LastError = line.text
	}
	readLog := u.scope.journalctl(name)
	if line.path != "" {
		readLog = tailCommand(line.path)
	}
	readLog = verdict.Run + readLog
	d.ReadLog = readLog
	stuck := func(doing string) (cause, hint string) {
		hint = "read its log (" + readLog + ")"
		if u.youngerThan(longTime, r.now) || f.state == stopping {
			hint = "allow more time, or " + hint
		}
		return join(name+" "+doing, "; ", line.ofLiveDaemon()), hint
	}

	switch f.state {
	case idle:
	case masked:
		d.Cause = name + " is masked"
		unmask := systemctl("unmask")
		if u.is("UnitFileState", "masked-runtime") {
			unmask = systemctl("unmask --runtime")
		}
		d.Hint = withCommand("unmask and start it", unmask, systemctl("start"))
	case notStarted:
		d.Cause, d.Hint = f.whyNotStarted()
	case invalid:
		d.Cause = name + " has an invalid unit file"
		d.Hint = withCommand("see what is wrong with it", systemctl("status"))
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
		d.Hint = withCommand("see the queue", u.scope.systemctl("list-jobs", "")) + "; if this wait is part of " + blocker + ", run it after " + name + " instead"
	case notListening:
		d.Cause, d.Hint = stuck("is running, but is not listening on this socket")
	case starting:
		d.Cause, d.Hint = stuck("is starting")
	case socketGone:
		doing := "running"
		if u == f.listener {
			doing = "listening"
		}
		d.Cause = name + " is " + doing + ", but its socket " + text.Sanitize(f.socket.path) + " is gone"
		d.Hint = withCommand("restart it to recreate the socket", systemctl("restart"))
		if u == f.listener && f.service.active() { // a socket unit does not start while its service runs
			d.Hint = withCommand("restart it to recreate the socket", u.scope.systemctl("stop", text.Sanitize(f.service.name())), systemctl("restart"))
		}
	case timingOut:
		d.Cause, _ = stuck("has timed out")
		d.Hint = "read its log (" + readLog + ")"
	case failed:
		d.Cause = name + " has failed: " + cmp.Or(line.text, "its result is "+text.Sanitize(u.properties["Result"]))
		d.startAgain = u.startCommand()
		d.Hint = "read its log (" + readLog + "), fix the cause and " + withCommand("start it again", d.startAgain)
	case restarting:
		d.Cause = join(fmt.Sprintf("%s is restarting (restart count %d)", name, u.restarts()), ": ", line.text)
		d.Hint = "read its log (" + readLog + ") and fix the cause"
		d.crashed = true
	}
	return d
}

// whyNotStarted is for a unit that is down and has not failed.
func (f finding) whyNotStarted() (cause, hint string) {
	u := f.unit
	name := text.Sanitize(u.name())
	declined := quote(u.lastRun().declined)
	cause = name + " is not started"
	hint = withCommand("start it", u.scope.systemctl("start", name))
	required, problem := f.manager.brokenRequirement(u)
	required = text.Sanitize(required)
	switch {
	case required != "":
		if !strings.HasPrefix(declined, "Dependency failed") { // any other reason is from an earlier start
			declined = ""
		}
		cause += ": " + join(strings.TrimSuffix(declined, "."), "; ", "it requires "+required+", which "+problem)
		hint = withCommand("repair that unit", u.scope.systemctl("status", text.ShellLine(required))) + ", then " + hint
	case declined != "":
		cause += ": " + declined
		hint = withCommand("see what it needs", u.scope.systemctl("status", name)) + ", provide that and " + hint
	}
	return cause, hint
}

// startCommand starts a unit that has failed, with the steps that systemd would otherwise refuse it for.
// Unlike a restart, it does no harm if the unit has come up meanwhile.
func (u *unit) startCommand() string {
	name := text.Sanitize(u.name())
	command := u.scope.systemctl("start", name)
	if u.restarts() > 0 || u.is("Result", "start-limit-hit") || u.lastRun().hitStartLimit {
		command = u.scope.systemctl("reset-failed", name) + " && " + command
	}
	if u.is("NeedDaemonReload", "yes") {
		command = u.scope.systemctl("daemon-reload", "") + " && " + command
	}
	return command
}

func (u *unit) identity() Diagnosis {
	service := probe.Service{Unit: text.Sanitize(u.name()), State: text.Sanitize(u.reportedState()), Restarts: u.restarts()}
	return Diagnosis{Diagnosis: probe.Diagnosis{Service: service}}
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
