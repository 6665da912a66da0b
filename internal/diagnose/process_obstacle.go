package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// obstacle is something that a live process shows to be wrong with it. The zero value is none.
type obstacle struct{ cause, hint string }

// obstacle returns the first thing that keeps a daemon from serving.
func (s suspect) obstacle() obstacle { return cmp.Or(s.halted(), s.lockedOut(), s.outOfFiles()) }

func (s suspect) halted() obstacle {
	p := s.process
	switch {
	case p.state == "T" && s.runtime().Name == "":
		return obstacle{"it is stopped by a signal", "let it continue, with SIGCONT"}
	case p.state == "T":
		return obstacle{"it is stopped by a signal", withCommand("let it continue", fmt.Sprint("kill -CONT ", p.pid))}
	case p.state == "t" && p.tracer != 0:
		return obstacle{fmt.Sprintf("it is stopped by a debugger (PID %d)", p.tracer), "let it continue in the debugger"}
	case p.frozen != "":
		cgroup := text.Sanitize(path.Dir(p.frozen))
		thaw := "echo 0 >" + text.ShellLine(cgroup+"/cgroup.freeze")
		if path.Base(p.frozen) == "freezer.state" { // cgroup v1
			thaw = "echo THAWED >" + text.ShellLine(cgroup+"/freezer.state")
		}
		return obstacle{"its cgroup " + cgroup + " is frozen", withCommand("thaw it", thaw)}
	}
	return obstacle{}
}

func (s suspect) lockedOut() obstacle {
	const mostNamed = 3
	holders := s.process.lockHolders
	if len(holders) == 0 {
		return obstacle{}
	}
	var names []string
	for _, holder := range holders[:min(len(holders), mostNamed)] {
		names = append(names, holder.String())
	}
	cause := "it is waiting for the lock on " + text.Sanitize(s.process.lockedOut) + ", which is held by " + strings.Join(names, " and ")
	if other := s.report.process(holders[0].pid); other.runtime().Name != "" {
		return obstacle{join(cause, ", a daemon that listens on ", other.listensOn()), "run only one of the two, or give each its own data directory"}
	}
	return obstacle{cause, "let that program finish, or find out why it holds the lock"}
}

func (s suspect) outOfFiles() obstacle {
	p := s.process
	if p.maxFiles == 0 || p.descriptors < p.maxFiles-1 {
		return obstacle{}
	}
	return obstacle{
		fmt.Sprintf("it has reached its limit of %d open files", p.maxFiles),
		"raise that limit, with LimitNOFILE in its unit or ulimit -n before its start",
	}
}

// lostSocket is for a process that listens, but not where a client can reach it.
func (s suspect) lostSocket() obstacle {
	path := text.Sanitize(s.socket.path)
	recreate := s.restart(" to recreate the socket")
	reach := s.process.listenerOn(s.socket).reach
	// A socket from before the daemon's start, or from after the probe, may have been replaced by the daemon itself.
	made := s.clock.ofWall(s.socket.made)
	replaced := s.trouble.Symptom == Refusing && made > s.process.started && made < s.clock.uptime-s.trouble.Age-clockError
	switch {
	case reach == "hidden":
		return obstacle{"listens on " + path + " in another mount namespace", "mount that socket's directory here, or run this where the daemon runs"}
	case reach == "gone" && s.socket.mounted != "":
		mount := text.Sanitize(s.socket.mounted)
		return obstacle{"is running, but its socket " + path + " is gone: it was deleted, or the mount at " + mount + " hides it", recreate}
	case reach == "gone":
		return obstacle{"is running, but its socket " + path + " is gone", recreate}
	case reach == "here" && replaced:
		return obstacle{"is running, but its socket " + path + " was replaced by one that nothing listens on", recreate}
	}
	return obstacle{}
}

// changedConfig says which config file has changed since the daemon read it, or is "".
func (s suspect) changedConfig() string {
	p := s.process
	if p.manager() != p || p.otherRoot { // its manager writes its config
		return ""
	}
	// Its start alone would not do: a script may set things up and then become the daemon.
	readBy := max(p.started, s.clock.ofWall(s.socket.made)) + 100*time.Millisecond
	for _, file := range p.configFiles {
		if file.changed > readBy {
			return "its config " + text.Sanitize(file.path) + " was changed after it started"
		}
	}
	return ""
}
