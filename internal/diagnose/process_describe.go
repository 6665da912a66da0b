package diagnose

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// longTime is how long a daemon must have been up for more time to be an unlikely cure.
const longTime = time.Minute

// suspect is a live process that is known to own a socket.
type suspect struct {
	*report
	trouble Trouble
	socket  socket
	process *process
	// unit is the service that runs it. It has no name if there is none.
	unit *unit
}

func (r *report) suspect(p *process, s socket, t Trouble) suspect {
	found := suspect{report: r, trouble: t, socket: s, process: p, unit: &unit{}}
	manager := p.manager()
	for _, m := range r.managers {
		for _, u := range m.units {
			// A daemon that a script started is in the cgroup of that script's unit, such as cloud-init's, which is not its own.
			inUnit := slices.ContainsFunc(manager.cgroups, u.hasCgroup)
			if number(u.properties["MainPID"]) == manager.pid || inUnit && isKnownService(u.name()) {
				found.unit = u
			}
		}
	}
	return found
}

// explain says what the process is doing, and what is in its way.
func (s suspect) explain() explanation {
	line := s.lastWords()
	e := explanation{Diagnosis: s.unit.identity(), rank: broken}
	e.ReadLog = s.readLogCommand(line)
	e.LogFile = s.outputFile()
	subject := s.name() + " " + s.doing()

	if o := s.socketProblem(); o.cause != "" {
		e.Cause = s.name() + " " + o.cause
		e.Hint = o.hint
		return e
	}
	if o := s.obstacle(); o.cause != "" {
		e.Cause = subject + ": " + o.cause
		e.Hint = o.hint
		e.Blocked = true
		return e
	}
	if previous := s.previousFailure(); previous.text != "" {
		e.Cause = text.Sanitize(s.process.name) + " was started again after it exited: " + previous.text
		e.Crashed = true
		e.Hint = s.readLog(previous) + " and fix the cause"
		return e
	}
	if stale := s.stalePIDFile(s.runtime(), line.text); stale.cause != "" && line.text != "" && !s.hasServed() {
		e.Cause = subject + ": " + stale.cause
		e.Hint = stale.hint
		return e
	}
	if s.trouble.answers() {
		e.rank = healthy
		e.Cause, e.Hint = s.explainBadAnswer(line)
		return e
	}

	e.rank = underWay
	e.Cause = join(subject, "; ", line.inUse())
	e.Hint = s.readLog(line)
	switch {
	case s.hasServed():
		e.Hint += "; if it stays stuck, " + s.restart()
	case s.process.age(s.clock) < longTime && line.severity < fatal:
		e.Hint = "allow more time, or " + e.Hint
	}
	if s.process.denied && line.text == "" {
		e.Cause += "; its open files and its log cannot be seen without root"
	} else if s.process.denied {
		e.Cause += "; its open files cannot be seen without root"
	}
	// It will listen on this socket once it has read its config again.
	if outdated := s.outdated(); outdated != "" && s.trouble.Symptom == Missing && s.process.listensOnAnySocket() {
		e.Cause = subject + ", and listens on " + s.process.endpoints() + ": " + outdated
		e.Hint = s.restart()
	}
	return e
}

// explainBadAnswer is for a daemon that answers, and whose own error is in the message already.
func (s suspect) explainBadAnswer(line excerpt) (cause, hint string) {
	outdated := s.outdated()
	exe := s.process.exe
	switch {
	case s.trouble.Symptom == Mismatch && exe.path != "" && s.process.executablesFate() == "":
		return s.name() + " runs the " + text.Sanitize(exe.path) + " that is on disk, so a restart will not help",
			"install the shim that belongs to this containerd, or upgrade containerd to match the shim and then " + s.restart()
	case s.trouble.Symptom == Mismatch && exe.path != "":
		return s.name() + " is out of date: " + outdated, s.restart()
	case outdated != "":
		return s.name() + " is out of date: " + outdated, s.restart() + "; if that does not help, {usual}"
	case line.severity > routine && !s.trouble.repeats(line) && !s.trouble.AwaitsNetwork:
		return s.name() + " logged: " + line.text, ""
	}
	return "", ""
}

// runtime tells the two runtimes of a k3s apart by the socket. A program with another name is known by its unit.
func (s suspect) runtime() daemon {
	for _, d := range usualRuntimes(s.socket) {
		if s.process.runs(d) {
			return d
		}
	}
	if d := s.process.runtime(); d.Name != "" {
		return d
	}
	return runtimeOf(s.unit)
}

func (s suspect) name() string {
	manager := s.process.manager()
	if s.unit.name() != "" && (manager == s.process || manager.runtime().Supervisor) {
		return text.Sanitize(s.unit.name())
	}
	return s.process.String()
}

func (s suspect) doing() string {
	old := s.process.age(s.clock) >= longTime
	switch {
	case s.trouble.answers():
		return "is running"
	case s.trouble.Symptom == Silent && !s.unit.is("ActiveState", "activating") && old:
		return "is running but does not answer, over a minute after its start"
	case s.trouble.Symptom == Silent && !s.unit.is("ActiveState", "activating"):
		return "is running but does not answer"
	case s.hasServed() && s.trouble.Symptom != Initializing:
		return "is running"
	case old:
		return "is starting, and has been for over a minute"
	}
	return "is starting"
}

// socketProblem is for a process that listens, but not where a client can reach it.
func (s suspect) socketProblem() obstacle {
	path := text.Sanitize(s.socket.path)
	recreate := s.restartTo(" to recreate the socket")
	reach := s.process.listenerOn(s.socket).reach
	// The probe came before the script, so a socket that was made just now may be fine.
	refused := s.trouble.Symptom == Refusing && s.socket.present && s.clock.uptime-s.clock.ofWall(s.socket.made) > 2*time.Second
	switch {
	case reach == "hidden":
		return obstacle{"listens on " + path + " in another mount namespace", "mount that socket's directory here, or run this where the daemon runs"}
	case reach == "gone" && s.socket.mounted != "":
		mount := text.Sanitize(s.socket.mounted)
		return obstacle{"is running, but its socket " + path + " is gone: it was deleted, or the mount at " + mount + " hides it", recreate}
	case reach == "gone":
		return obstacle{"is running, but its socket " + path + " is gone", recreate}
	case reach == "here" && refused:
		return obstacle{"is running, but its socket " + path + " was replaced, as by a second daemon that has exited", recreate}
	}
	return obstacle{}
}

// hasServed reports whether the daemon is known to have finished starting.
func (s suspect) hasServed() bool {
	if s.trouble.Symptom == Initializing {
		return false
	}
	if s.trouble.answers() || s.unit.hasReportedReady() {
		return true
	}
	own := s.process.runtime().Serving
	return own != "" && slices.ContainsFunc(s.logFiles(), func(file logFile) bool {
		return slices.ContainsFunc(file.lines[latestRun(file.lines):], func(line string) bool { return strings.Contains(line, own) })
	})
}

// logFiles returns the files that the process has written to: its own output, what a tee makes of that, and the usual ones.
func (s suspect) logFiles() []logFile {
	manager := s.process.manager()
	files := s.outputs()
	if len(files) == 0 || manager.runtime().Supervisor {
		files = append(s.logsOf(manager.runtime(), s.socket), files...)
	}
	return writtenSince(files, s.process.started)
}

func (s suspect) outputs() []logFile {
	var files []logFile
	for _, p := range append([]*process{s.process}, s.readersOf(s.process)...) {
		for _, file := range s.logs {
			if file.owner == strconv.Itoa(p.pid) {
				files = append(files, file)
			}
		}
	}
	return files
}

// outputFile returns the path of a log that will outlive the process, or "".
func (s suspect) outputFile() string {
	for _, file := range s.outputs() {
		if !strings.HasPrefix(file.path, "/proc/") && !s.process.otherRoot {
			return file.path
		}
	}
	return ""
}

func (s suspect) lastWords() excerpt {
	return mostSevere(append(pickFromEach(s.logFiles()), s.unit.lastWords(nil)))
}

// previousFailure returns the line with which the run before this one ended, if that was a moment ago, as in a restart loop.
func (s suspect) previousFailure() excerpt {
	if s.process.age(s.clock) > settleTime {
		return excerpt{}
	}
	for _, file := range s.logFiles() {
		// dockerd's log has two starts for each run: its own and its containerd's.
		for range 2 {
			file = file.beforeLatestRun()
			line := file.pick()
			if line.severity == fatal && s.process.started-s.clock.ofWall(file.lastStamp()) < longTime {
				return line
			}
		}
	}
	return excerpt{}
}

func (s suspect) readLogCommand(line excerpt) string {
	switch outputs := s.outputs(); {
	case line.path != "":
		return tailCommand(line.path)
	case len(outputs) > 0:
		return tailCommand(outputs[0].path)
	case s.unit.name() != "":
		return s.unit.scope.journalctl(text.Sanitize(s.unit.name()))
	}
	return ""
}

func (s suspect) readLog(line excerpt) string {
	return inParentheses("read its log", s.readLogCommand(line))
}

func (s suspect) restart() string { return s.restartTo("") }

func (s suspect) restartTo(purpose string) string {
	manager := s.process.manager()
	what := "it"
	if manager != s.process && !manager.runtime().Supervisor {
		what = text.Sanitize(manager.name)
	}
	if s.unit.name() != "" {
		return inParentheses("restart "+what+purpose, s.unit.scope.systemctl("restart", text.Sanitize(s.unit.name())))
	}
	return "restart " + what + purpose + ": end it (" + killCommand("", manager) + ") and start it again"
}

// sideSocket matches the sockets that a daemon has beside its API's.
var sideSocket = text.Pattern(`\.ttrpc$|debug[^/]*$|metrics[^/]*$|/nri[^/]*$|/libnetwork/`)

func (l listener) servesAPI() bool { return l.reach == "here" && !sideSocket().MatchString(l.path) }

func (p *process) listensOnAnySocket() bool {
	return slices.ContainsFunc(p.listeners, listener.servesAPI)
}

// endpoints says where the process serves its API. What it is seen to listen on counts before its settings.
func (p *process) endpoints() string {
	var found []string
	for _, l := range p.listeners {
		if l.servesAPI() && !slices.Contains(found, l.path) {
			found = append(found, l.path)
		}
	}
	seen := len(found) > 0
	for _, address := range p.addresses() {
		if isTCP(address) || p.denied && !seen && strings.HasPrefix(address, "/") {
			found = append(found, address)
		}
	}
	return text.Sanitize(strings.Join(found, " and "))
}
