package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// This file explains a socket that no live process is seen to own, from logs, pid files and the other daemons.

// logLead is how long before the trouble was noticed a log may have ended. A job starts its daemon, and only then the wait.
const logLead = 2 * time.Minute

// usualRuntimes returns those that listen on a socket by default.
// There are none for a mounted socket, whose daemon may be another machine's.
func usualRuntimes(s socket) []daemon {
	if s.mounted != "" {
		return nil
	}
	return defaultOwners(s)
}

func defaultOwners(s socket) []daemon {
	var usual []daemon
	for _, d := range runtimes.All {
		isDefault := s.path == d.DefaultSocket(runtimes.UserDirectory(s.path)) || isTCP(s.path) && slices.Contains(d.Ports, portOf(s.path))
		if d.Services != nil && isDefault {
			usual = append(usual, d)
		}
	}
	return usual
}

func (r *report) explainAbsence(s socket, t Trouble) Diagnosis {
	if t.accepts() && t.Symptom != Restarting {
		return r.unseenServer(s, t)
	}
	usual := slices.DeleteFunc(usualRuntimes(s), r.isTurnedOff)
	gone := r.exited(s, daemon{}, t)
	for _, d := range usual {
		gone = highest(r.exited(s, d, t), gone, r.exitStatus(s, d))
	}
	if t.Symptom == Restarting {
		return gone
	}
	other := r.listensElsewhere(s, usual, t)
	if other.rank == elsewhere && gone.rank == exitedWithError {
		gone.Cause = other.Cause + "; " + gone.Cause
	}
	return highest(gone, other)
}

// isTurnedOff reports whether a supervisor is set to use another runtime than its own, whose log is then left over.
func (r *report) isTurnedOff(d daemon) bool {
	if !d.Supervisor {
		return false
	}
	for _, m := range r.managers {
		if slices.ContainsFunc(m.servicesOf(d), func(u *unit) bool { return u.installed() && !isEnabled(d, u.settings()) }) {
			return true
		}
	}
	return len(r.daemonsOf(d)) == 0 && slices.ContainsFunc(r.processes, func(p *process) bool { return p.isProgramOf(d) })
}

// recentLogs returns a runtime's logs, without what is too old to bear on the trouble.
func (r *report) recentLogs(s socket, d daemon, t Trouble) []logFile {
	since := max(r.clock.nodeStarted, r.clock.uptime-t.Lasted-logLead)
	if s.present { // the run that made the socket is the one that matters, however long ago it ended
		since = r.clock.ofWall(s.made)
	}
	return writtenSince(r.logsOf(d, s), since)
}

// exited quotes the error with which a daemon has ended. d has no name if it is not known which runtime that was.
func (r *report) exited(s socket, d daemon, t Trouble) Diagnosis {
	line := mostSevere(pickFromEach(r.recentLogs(s, d, t)))
	if line.severity < exitError || line.severity == exitError && slices.ContainsFunc(r.processes, r.writesTo(line.path)) {
		return Diagnosis{}
	}
	found := newDiagnosis(exitedWithError, exitCause(line), withCommand("read its log", tailCommand(line.path))+", fix the cause and start it again")
	found.ReadLog = verdict.Run + tailCommand(line.path)
	found.crashed = true
	for _, file := range r.pidFiles {
		asksToDelete := strings.Contains(line.text, "delete "+file.path)
		if asksToDelete && file.isStale() {
			found.Cause += "; " + file.describe()
			found.Hint = withCommand("remove that file", "rm "+file.path) + " and start it again"
		} else if strings.Contains(line.text, file.process) && file.isOlderThanHolder() {
			found.Cause += "; " + file.describe()
		}
	}
	return found
}

// exitCause has the same words whether the daemon is down or has been started again, as in a crash loop.
func exitCause(line excerpt) string {
	says := "the log " + text.Sanitize(line.path) + " says: " + line.text
	if line.severity < fatal {
		return says
	}
	for _, d := range runtimes.All {
		if slices.Contains(d.LogFiles, line.path) && !d.Supervisor {
			return d.Process + " exited, and " + says
		}
	}
	return "the daemon exited, and " + says
}

// writesTo returns a test of whether a process's output goes to a file.
func (r *report) writesTo(path string) func(*process) bool {
	return func(p *process) bool {
		return slices.ContainsFunc(r.outputOf(p), func(file logFile) bool { return file.path == path })
	}
}

// daemonsOf returns a runtime's live daemons, other than those that are part of another runtime.
func (r *report) daemonsOf(d daemon) []*process {
	return slices.DeleteFunc(slices.Clone(r.processes), func(p *process) bool { return !p.runs(d) || p.manager() != p || p.otherRoot })
}

// listensElsewhere finds a daemon that the caller may have meant: the usual one for the socket,
// the one that writes the caller's log, or one whose own socket is much like it.
func (r *report) listensElsewhere(s socket, usual []daemon, t Trouble) Diagnosis {
	var found Diagnosis
	isVague := func(address string) bool { return !path.IsAbs(address) && !isTCP(address) } // as fd:// is
	for _, d := range runtimes.All {
		for _, p := range r.daemonsOf(d) {
			where := ""
			if endpoints := p.listensOn(); endpoints != "" {
				where = "listens on " + endpoints
			} else if addresses := p.addresses(); len(addresses) > 0 && !slices.ContainsFunc(addresses, isVague) {
				where = "is configured for " + quote(joinDistinct(addresses, " and "))
			}
			isMeant := slices.ContainsFunc(usual, p.runs) || len(r.sockets) == 1 && r.writesTo(t.LogFile)(p)
			switch {
			case isMeant && where == "" && p.configUnreadable && !s.related:
				cause := p.String() + " is running, but its config cannot be read, so it may be for another socket"
				return newDiagnosis(elsewhere, cause, "allow more time, or check which socket its config names")
			case where == "", d.Supervisor, p.isConfiguredFor(s):
			case isMeant && isTCP(s.path): // the port may be meant to lead on to another machine
				return newDiagnosis(guess, "", fmt.Sprintf("if you meant %s, which %s, name that endpoint; otherwise {usual}", p, where))
			case isMeant:
				cause := fmt.Sprintf("%s %s, and not %s", p, where, text.Sanitize(s.path))
				return newDiagnosis(elsewhere, cause, "name that endpoint, or make "+d.Process+" listen on this one too")
			case slices.ContainsFunc(p.listeners, s.resembles) && len(r.sockets) == 1 && !s.related:
				found = newDiagnosis(guess, "", fmt.Sprintf("start the runtime, or check the path: %s %s", p, where))
			}
		}
	}
	return found
}

func (s socket) resembles(l listener) bool {
	return path.Base(l.path) == path.Base(s.path) || path.Dir(l.path) == path.Dir(s.path)
}

// exitStatus is for a daemon that has ended, and that its parent has not reaped.
func (r *report) exitStatus(s socket, d daemon) Diagnosis {
	if isTCP(s.path) || len(r.daemonsOf(d)) > 0 {
		return Diagnosis{}
	}
	for _, p := range slices.Backward(r.processes) {
		if p.state == "Z" && p.name == d.Process && p.manager() == p && p.waitStatus != 0 {
			cause := fmt.Sprintf("%s exited with status %d", p, p.waitStatus>>8)
			if signal := p.waitStatus & 0x7f; signal != 0 {
				cause = fmt.Sprintf("%s was killed by signal %d", p, signal)
			}
			return newDiagnosis(leftTraces, cause, "read its output, fix the cause and start it again")
		}
	}
	return Diagnosis{}
}

// pidFile is one of the catalog's, and the process or thread that has its number now.
type pidFile struct {
	path string
	// process is the name of the daemon that it should stand for.
	process string
	written time.Duration
	// holder has no name if nothing has the number.
	holder   process
	isThread bool
}

func (r *report) parsePIDFile(pid, path, body string) pidFile {
	written, rest, _ := strings.Cut(body, "\n")
	threadGroup, stat, _ := strings.Cut(rest, "\n")
	f := pidFile{path: path, written: r.clock.ofFile(written), isThread: threadGroup != pid}
	f.holder = process{pid: number(pid), stat: parseStat(stat)}
	f.holder.started = r.clock.ofTicks(f.holder.startTicks)
	for _, d := range runtimes.All {
		if i := slices.IndexFunc(d.PIDFiles, func(known runtimes.PIDFile) bool { return known.Path == path }); i >= 0 {
			f.process = d.PIDFiles[i].Process
		}
	}
	return f
}

// isStale reports whether something other than a live daemon has the file's number.
func (f pidFile) isStale() bool {
	isDaemon := f.holder.name == f.process && f.holder.state != "Z" && !f.isThread
	return f.process != "" && f.holder.name != "" && !isDaemon
}

// isOlderThanHolder reports whether the number has been used again, as happens when a container restarts.
func (f pidFile) isOlderThanHolder() bool { return f.isStale() && f.written < f.holder.started }

func (f pidFile) describe() string {
	holder := text.Sanitize(f.holder.name)
	if f.holder.state == "Z" {
		holder = "a zombie"
	} else if f.isThread {
		holder = "a thread of " + holder
	}
	return fmt.Sprintf("the pid file %s has PID %d, which is now %s", f.path, f.holder.pid, holder)
}

// unseenServer is for a socket that takes connections for a process that is out of sight, as in another container.
func (r *report) unseenServer(s socket, t Trouble) Diagnosis {
	d := Diagnosis{rank: guess}
	if t.Symptom != Silent || s.related {
		return d
	}
	for _, file := range r.recentLogs(s, daemon{}, t) {
		d.ReadLog = verdict.Run + tailCommand(file.path)
		if line := file.pick(); line.ofLiveDaemon() != "" {
			d.Cause = "the log " + text.Sanitize(line.path) + " says: " + line.text
			d.Hint = "{usual}"
		}
	}
	if !s.made.IsZero() && r.clock.wall.Sub(s.made) >= longTime {
		d.Hint = "it has had its socket for over a minute, so it may be stuck: {log}"
	}
	return d
}

// namedLogNote says why the trouble's log is not quoted, or is "".
func (r *report) namedLogNote(t Trouble) string {
	if t.LogFile == "" || r.installed == nil {
		return ""
	}
	log := "the log " + text.Sanitize(t.LogFile)
	if r.namedLogProblem == "" {
		return "no cause was recognized in " + log
	}
	return log + " " + text.Sanitize(r.namedLogProblem)
}

func staleMount(s socket) Diagnosis {
	cause := "the bind mount of " + text.Sanitize(s.staleMount) + " is stale: its source was deleted, as happens when the runtime restarts"
	if s.staleMount == s.path {
		return newDiagnosis(broken, cause, "restart this container, and mount the socket's directory instead of the socket")
	}
	return newDiagnosis(broken, cause, "restart this container, and mount a directory that outlives the runtime, such as /run")
}
