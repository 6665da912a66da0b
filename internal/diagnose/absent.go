package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// This file explains a socket that no live process owns.

// logLead is how long before the trouble was noticed a log may have ended. A job starts its daemon, and only then the wait.
const logLead = 2 * time.Minute

// usualRuntimes returns those that listen on a socket by default.
func usualRuntimes(s socket) []daemon {
	var usual []daemon
	for _, d := range runtimes.All {
		isDefault := s.path == d.DefaultSocket(runtimes.UserDirectory(s.path)) || isTCP(s.path) && slices.Contains(d.Ports, portOf(s.path))
		if d.Process != "" && isDefault && s.mounted == "" {
			usual = append(usual, d)
		}
	}
	return usual
}

// explainAbsence returns what the logs, the pid files and the other processes say.
func (r *report) explainAbsence(s socket, t Trouble) []explanation {
	usual := usualRuntimes(s)
	found := []explanation{r.listensElsewhere(s, usual)}
	if len(usual) == 0 {
		return append(found, r.exited(s, daemon{}, t))
	}
	for _, d := range usual {
		if r.isTurnedOff(d) {
			continue
		}
		found = append(found, r.exited(s, d, t))
		if !isTCP(s.path) {
			found = append(found, r.leftBehind(d))
		}
	}
	return found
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

// exited quotes the log of a daemon that is gone. d has no name if it is not known which runtime that was.
func (r *report) exited(s socket, d daemon, t Trouble) explanation {
	since := max(r.clock.nodeStarted, r.clock.uptime-t.Lasted-logLead)
	if s.present { // the run that made the socket is the one that matters, however long ago it ended
		since = r.clock.ofWall(s.made)
	}
	files := slices.DeleteFunc(writtenSince(r.logsOf(d, s), since), r.isInUse)
	line := mostSevere(pickFromEach(files))
	if line.text == "" {
		return explanation{}
	}
	e := explanation{rank: exitedWithError}
	e.ReadLog = tailCommand(line.path)
	e.Cause = "the log " + text.Sanitize(line.path) + " says: " + line.text
	e.Hint = "read its log (" + e.ReadLog + "), fix the cause and start it again"
	if line.severity == routine {
		e.rank = exitedQuietly
		e.Cause = "the log " + text.Sanitize(line.path) + " ends, with no error, at: " + line.text
		e.Hint = "read its log (" + e.ReadLog + "), and start it again if it has ended"
		if d.OnDemand {
			e.Hint += "; it exits when idle, unless you turn that off (" + d.Run + ")"
		}
	}
	others := r.daemonsOf(d)
	e.Crashed = line.severity > routine
	// Of several sockets, it is not known whose log the caller named.
	isItsLog := len(r.sockets) == 1 || slices.Contains(d.LogFiles, line.path)
	if d.Name != "" && isItsLog && r.allDaemons && len(others) == 0 {
		e.Cause = d.Process + " is not running, and " + e.Cause
	}
	if stale := r.stalePIDFile(d, line.text); stale.cause != "" {
		e.rank = exitedAndBarred
		e.Cause += "; " + stale.cause
		e.Hint = stale.hint
	} else if len(others) > 0 && line.severity > routine {
		e.Cause += join("; another "+others[0].String()+" is running", ", on ", others[0].endpoints())
	}
	return e
}

// isInUse reports whether a usual log is the output of a live daemon, which then serves some other socket.
func (r *report) isInUse(file logFile) bool {
	return file.owner == usualLog && file.pick().severity < fatal && slices.ContainsFunc(r.logs, func(other logFile) bool {
		return other.path == file.path && number(other.owner) != 0
	})
}

// daemonsOf returns a runtime's live daemons, other than those that are part of another runtime.
func (r *report) daemonsOf(d daemon) []*process {
	return slices.DeleteFunc(slices.Clone(r.processes), func(p *process) bool { return !p.runs(d) || p.manager() != p || p.otherRoot })
}

// listensElsewhere looks for a daemon that the caller may have meant: the usual one for the socket, or one whose own socket is much like it.
func (r *report) listensElsewhere(s socket, usual []daemon) explanation {
	for _, d := range runtimes.All {
		for _, p := range r.daemonsOf(d) {
			endpoints := p.endpoints()
			isUsual := slices.ContainsFunc(usual, p.runs)
			if endpoints == "" && p.configUnreadable && isUsual && !s.related {
				return r.mayOwn(p, s)
			}
			if endpoints == "" || d.Supervisor {
				continue
			}
			e := explanation{rank: elsewhere}
			if isUsual && isTCP(s.path) { // the port may be meant to lead on to another machine
				e.rank = guess
				e.Hint = fmt.Sprintf("if you meant %s, name %s, where it listens; otherwise {usual}", p, endpoints)
				return e
			}
			if isUsual {
				e.Cause = fmt.Sprintf("%s listens on %s, and not on %s", p, endpoints, text.Sanitize(s.path))
				e.Hint = "name that endpoint, or make " + d.Process + " listen on this one too"
				return e
			}
			if slices.ContainsFunc(p.listeners, s.resembles) && len(r.sockets) == 1 && !s.related {
				e.rank = guess
				e.Hint = fmt.Sprintf("start the runtime, or check the path: %s listens on %s", p, endpoints)
				return e
			}
		}
	}
	return explanation{}
}

// mayOwn says what can be seen of a daemon whose socket is not known.
func (r *report) mayOwn(p *process, s socket) explanation {
	e := explanation{rank: elsewhere}
	e.Cause = p.String() + " is running, but its config cannot be read, so it may be for another socket"
	if o := r.suspect(p, s, Trouble{}).obstacle(); o.cause != "" {
		e.Cause += "; " + o.cause
		e.Hint = o.hint
	} else {
		e.Hint = "read its log, and check which socket its config names"
	}
	return e
}

func (s socket) resembles(l listener) bool {
	return path.Base(l.path) == path.Base(s.path) || path.Dir(l.path) == path.Dir(s.path)
}

// leftBehind looks for traces of a daemon that has no log: a pid file that would stop it, or its process's exit status.
func (r *report) leftBehind(d daemon) explanation {
	if !r.allDaemons || len(r.daemonsOf(d)) > 0 {
		return explanation{}
	}
	e := explanation{rank: leftTraces}
	if stale := r.stalePIDFile(d, ""); stale.cause != "" {
		e.Cause = d.Process + " is not running, and " + stale.cause
		e.Hint = stale.hint
		return e
	}
	for _, p := range slices.Backward(r.processes) {
		if p.state == "Z" && p.name == d.Process && p.manager() == p && p.waitStatus != 0 {
			e.Cause = fmt.Sprintf("%s exited with status %d", p, p.waitStatus>>8)
			if signal := p.waitStatus & 0x7f; signal != 0 {
				e.Cause = fmt.Sprintf("%s was killed by signal %d", p, signal)
			}
			e.Hint = "read its output, fix the cause and start it again"
			return e
		}
	}
	return explanation{}
}

// pidFile is one of the catalog's, and the process or thread that has its number now.
type pidFile struct {
	path string
	pid  int
	// name is "" if there is no such process.
	name             string
	zombie, isThread bool
}

func parsePIDFile(pid, path, status string) pidFile {
	f := pidFile{path: path, pid: number(pid)}
	for line := range strings.SplitSeq(status, "\n") {
		switch key, value, _ := strings.Cut(line, ":\t"); key {
		case "Name":
			f.name = value
		case "State":
			f.zombie = strings.HasPrefix(value, "Z")
		case "Tgid":
			f.isThread = number(value) != f.pid
		}
	}
	return f
}

// stalePIDFile looks for a pid file whose number another process has got since, as happens when a container restarts.
// Only a file that the daemon's last words point to counts, or with no such words its own.
func (r *report) stalePIDFile(d daemon, lastWords string) obstacle {
	// If the daemon is not installed here, the file is from another container, whose PIDs are not ours.
	if !slices.Contains(r.installed, d.Process) {
		return obstacle{}
	}
	for _, known := range d.PIDFiles {
		relevant := lastWords == "" || strings.Contains(lastWords, path.Base(known.Path))
		if known.Process != d.Process {
			relevant = strings.Contains(lastWords, known.Process)
		}
		for _, f := range r.pidFiles {
			genuine := f.name == known.Process && !f.zombie && !f.isThread
			if f.path == known.Path && relevant && f.name != "" && !genuine {
				return obstacle{
					fmt.Sprintf("the pid file %s is stale: PID %d is now %s, which %s takes for a live %s", f.path, f.pid, f.holder(), d.Process, known.Process),
					"remove that file (rm " + f.path + ") and start " + d.Process + " again",
				}
			}
		}
	}
	return obstacle{}
}

func (f pidFile) holder() string {
	switch {
	case f.zombie:
		return "a zombie"
	case f.isThread:
		return "a thread of " + text.Sanitize(f.name)
	}
	return text.Sanitize(f.name)
}

// notRunning is the last resort on a node without systemd.
func (r *report) notRunning(sockets []socket, t Trouble) explanation {
	var usual []daemon
	for _, s := range sockets {
		usual = append(usual, usualRuntimes(s)...)
	}
	isRunning := func(d daemon) bool { return len(r.daemonsOf(d)) > 0 || r.isTurnedOff(d) }
	if len(usual) == 0 || isTCP(sockets[0].path) || !r.noSystemd || !r.allDaemons || r.installed == nil || slices.ContainsFunc(usual, isRunning) {
		return explanation{}
	}
	e := explanation{rank: stopped}
	i := slices.IndexFunc(usual, func(d daemon) bool { return slices.Contains(r.installed, d.Process) })
	d := usual[max(i, 0)]
	e.Cause = d.Process + " is not running"
	if len(sockets) > 1 {
		e.Cause = "no daemon for a well-known socket is running"
	}
	switch {
	case i < 0:
		e.Hint = "install and start " + d.Name + ", or name the socket of the runtime that this node has"
	case d.InitScript != "" && slices.Contains(r.installed, d.InitScript):
		e.Hint = inParentheses("start "+d.Name, d.InitScript+" start")
	default:
		e.Hint = runtimes.Host{OS: "linux", NoSystemd: true}.Start(d, sockets[0].path)
	}
	madeMeanwhile := sockets[0].present && r.clock.ofWall(sockets[0].made) > r.clock.uptime-t.Lasted+clockError
	if madeMeanwhile && i >= 0 {
		e.Cause += ": it was started, made its socket, and has exited"
		e.Hint = "read its output and fix the cause, then " + e.Hint
	}
	if t.LogFile == "" && i >= 0 {
		e.Hint += "; if it was started and has exited, --log-file or WithLogFile can quote why"
	}
	return e
}

// unseenServer is for a socket that takes connections for a process that is out of sight, as in another container.
func (r *report) unseenServer(s socket, t Trouble) explanation {
	e := explanation{rank: guess}
	if t.answers() || s.related {
		return e
	}
	if line := mostSevere(pickFromEach(writtenSince(r.logsOf(daemon{}, s), r.clock.ofWall(s.made)))); line.text != "" {
		e.Cause = "the log " + text.Sanitize(line.path) + " says: " + line.text
		e.ReadLog = tailCommand(line.path)
	}
	if !s.made.IsZero() && r.clock.wall.Sub(s.made) >= longTime {
		e.Hint = "it has had its socket for over a minute, so it may be stuck: {log}"
	}
	return e
}

// namedLogNote says why the log that the caller named is not quoted, or is "".
func (r *report) namedLogNote(t Trouble) string {
	if t.LogFile == "" {
		return ""
	}
	subject := "the log " + text.Sanitize(t.LogFile)
	switch {
	case r.namedLogProblem != "":
		return subject + " " + text.Sanitize(r.namedLogProblem)
	case r.installed != nil:
		return subject + " has nothing recent"
	}
	return ""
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
