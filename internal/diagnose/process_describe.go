package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/internal/verdict"
)

// longTime is how long a daemon must have been up for more time to be an unlikely cure.
const longTime = time.Minute

// longSilence is how long a daemon has to be silent before a restart is advised. On a busy machine a healthy one misses an attempt or two.
const longSilence = 10 * time.Second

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
func (s suspect) explain() Diagnosis {
	line := mostSevere(append(pickFromEach(s.logFiles()), s.unit.currentLine(nil)))
	d := s.unit.identity()
	d.rank = broken
	d.ReadLog = s.readLogCommand(line)
	d.logFile = s.outputFile()
	lostSocket := s.lostSocket()
	obstacle := s.obstacle()
	previous := s.previousFailure()
	switch {
	case s.trouble.answers():
		d.rank = healthy
		d.Cause, d.Hint = s.addToAnswer()
	case lostSocket.cause != "":
		d.Cause = s.name() + " " + lostSocket.cause
		d.Hint = lostSocket.hint
	case obstacle.cause != "":
		d.Cause = s.name() + " " + s.doing() + ": " + obstacle.cause
		d.Hint = obstacle.hint
		d.blocked = true
	case previous.severity == fatal:
		d.Cause = exitCause(previous)
		d.Hint = withCommand("read its log", tailCommand(previous.path)) + " and fix the cause"
		d.crashed = true
	case s.trouble.Symptom == Restarting, s.trouble.Symptom == unprobed:
		d.rank = healthy
	default:
		d.rank = underWay
		d.young = s.process.age(s.clock) < settleTime
		d.Cause, d.Hint = s.progress(line, d.ReadLog)
	}
	return d
}

// progress is for a daemon that does not answer, and has nothing in its way that can be seen.
func (s suspect) progress(line excerpt, logCommand string) (cause, hint string) {
	readLog := "read its log"
	if logCommand != "" {
		readLog += " (" + logCommand + ")"
	}
	cause = s.name() + " " + s.doing()
	if endpoints := s.process.listensOn(); endpoints != "" && !s.trouble.accepts() && s.process.listenerOn(s.socket).path == "" {
		cause = s.name() + " is running, but listens only on " + endpoints
		// It has finished starting, with a config that did not name this socket yet.
		if changed := s.changedConfig(); changed != "" && s.hasServed() {
			return cause + ": " + changed, s.restart("")
		}
	}
	cause = join(cause, "; ", line.ofLiveDaemon())
	if s.process.denied {
		cause += "; its sockets and open files cannot be seen without root"
	}
	isSilent := s.trouble.Symptom == Silent
	isBriefSilence := isSilent && s.trouble.SymptomLasted < longSilence
	switch {
	case isSilent && !isBriefSilence && s.hasServed():
		return cause, readLog + "; if it stays stuck, " + s.restart("")
	case (isBriefSilence || s.process.age(s.clock) < longTime) && line.severity < fatal:
		return cause, "allow more time, or " + readLog
	}
	return cause, readLog
}

// addToAnswer is for a daemon whose own error is in the message already. It adds only what is certain, and keeps the usual fix.
func (s suspect) addToAnswer() (cause, hint string) {
	p := s.process
	subject := s.name() + ": "
	obstacle := s.obstacle()
	switch {
	case s.trouble.Symptom != Explained && obstacle.cause != "":
		return subject + obstacle.cause, obstacle.hint + "; if that does not help, {usual}"
	case s.trouble.Symptom == Initializing:
		return "", ""
	case p.lostDatabase != "":
		return subject + "its database " + p.lostDatabase, "{usual}; if that does not help, " + s.restart("")
	case s.trouble.Symptom == PartlySilent:
		return s.name() + " answers other requests", "{log}; if it stays stuck, " + s.restart("")
	case p.lostExe != "":
		return subject + "its executable " + p.lostExe, ""
	case s.changedConfig() != "":
		return subject + s.changedConfig(), ""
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
	doing := "is running, but is not listening on this socket"
	switch {
	case s.unit.is("ActiveState", "activating"):
		doing = "is starting"
	case s.trouble.Symptom == Silent:
		doing = "is running but does not answer"
	case s.trouble.accepts(), s.process.denied, s.process.listenerOn(s.socket).path != "":
		return "is running"
	}
	if s.process.age(s.clock) >= longTime {
		return doing + ", over a minute after its start"
	}
	return doing
}

// hasServed reports whether the daemon is known to have finished starting.
func (s suspect) hasServed() bool {
	serving := s.process.runtime().Serving
	return s.unit.hasReportedReady() || serving != "" && slices.ContainsFunc(s.logFiles(), func(file logFile) bool {
		return slices.ContainsFunc(file.ownLines(), func(line string) bool { return strings.Contains(line, serving) })
	})
}

// allLogs returns the files that the process may have written to: its own output, or else the usual ones.
func (s suspect) allLogs() []logFile {
	manager := s.process.manager().runtime()
	outputs := s.outputOf(s.process)
	if len(outputs) == 0 || manager.Supervisor {
		return append(s.logsOf(manager, s.socket), outputs...)
	}
	return outputs
}

func (s suspect) logFiles() []logFile { return writtenSince(s.allLogs(), s.process.started) }

// outputOf returns the file that a process's output goes to, if that was seen.
func (r *report) outputOf(p *process) []logFile {
	return slices.DeleteFunc(slices.Clone(r.logs), func(file logFile) bool { return file.owner != strconv.Itoa(p.pid) })
}

// outputFile returns the path of a log that will outlive the process, or "".
func (s suspect) outputFile() string {
	for _, file := range s.outputOf(s.process) {
		if !strings.HasPrefix(file.path, "/proc/") {
			return file.path
		}
	}
	return ""
}

// previousFailure returns the line with which the run before this one ended, if that was a moment ago, as in a restart loop.
func (s suspect) previousFailure() excerpt {
	if s.process.age(s.clock) > settleTime {
		return excerpt{}
	}
	for _, file := range writtenSince(s.allLogs(), s.process.started-longTime) {
		if line := file.pick(); line.severity == fatal && s.trouble.Symptom == Restarting {
			return line
		}
		// A failure with no time may be of any age, since logs are appended to.
		sawRestart := s.trouble.SawRestart || s.trouble.Symptom == Restarting
		// dockerd's log has two starts for each run: its own and its containerd's.
		for range 2 {
			file = file.beforeLatestRun()
			if line := file.pick(); line.severity == fatal && (sawRestart || file.latestRunIsDated()) {
				return line
			}
		}
	}
	return excerpt{}
}

func (s suspect) readLogCommand(line excerpt) string {
	switch outputs := s.outputOf(s.process); {
	case line.path != "":
		return verdict.Run + tailCommand(line.path)
	case len(outputs) > 0:
		return verdict.Run + tailCommand(outputs[0].path)
	case s.unit.name() != "":
		return verdict.Run + s.unit.scope.journalctl(text.Sanitize(s.unit.name()))
	}
	return ""
}

// restart gives no kill for a program that is no known daemon.
func (s suspect) restart(purpose string) string {
	manager := s.process.manager()
	phrase := "restart it" + purpose
	if manager != s.process {
		phrase = "restart " + text.Sanitize(manager.name) + purpose
	}
	switch {
	case s.unit.name() != "":
		return withCommand(phrase, s.unit.scope.systemctl("restart", text.Sanitize(s.unit.name())))
	case manager.runtime().Name != "":
		return withCommand(phrase+": end it", fmt.Sprint("kill ", manager.pid)) + " and start it again"
	}
	return phrase
}

// sideSocket matches the sockets that a daemon has beside its API's.
var sideSocket = text.Pattern(`\.ttrpc$|debug[^/]*$|metrics[^/]*$|/nri[^/]*$|/libnetwork/`)

// listensOn says where the process is seen to serve its API.
func (p *process) listensOn() string {
	var found []string
	for _, l := range p.listeners {
		if l.reach == "here" && !sideSocket().MatchString(l.path) {
			found = append(found, l.path)
		}
	}
	for _, address := range p.addresses() {
		if isTCP(address) && slices.Contains(p.ports, portOf(address)) {
			found = append(found, address)
		}
	}
	return text.Sanitize(joinDistinct(found, " and "))
}
