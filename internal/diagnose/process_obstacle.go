package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// obstacle is something that a live process shows to be wrong with it. The zero value is none.
type obstacle struct{ cause, hint string }

// obstacle returns the first thing that keeps a daemon from serving. The order is from the surest to the least sure.
func (s suspect) obstacle() obstacle {
	for _, find := range []func() obstacle{s.halted, s.lockedOut, s.outOfFiles, s.stuckInKernel, s.lostData, s.waitsForChild} {
		if o := find(); o.cause != "" {
			return o
		}
	}
	return obstacle{}
}

func (s suspect) halted() obstacle {
	p := s.process
	switch {
	case p.state == "T":
		return obstacle{"it is stopped by a signal", inParentheses("let it continue", killCommand("-CONT", p))}
	case p.state == "t" && p.tracer != 0:
		return obstacle{fmt.Sprintf("it is stopped by a debugger (PID %d)", p.tracer), "let it continue in the debugger, or end the debugger"}
	case p.frozen != "":
		cgroup := text.Sanitize(path.Dir(p.frozen))
		thaw := "echo 0 >" + text.ShellLine(cgroup+"/cgroup.freeze")
		if path.Base(p.frozen) == "freezer.state" { // cgroup v1
			thaw = "echo THAWED >" + text.ShellLine(cgroup+"/freezer.state")
		}
		return obstacle{"its cgroup " + cgroup + " is frozen", inParentheses("thaw it", thaw)}
	}
	return obstacle{}
}

// lockedOut looks for a file that the daemon has open and another process has locked. The kernel's list of
// waiters would not do: containerd's and Docker's databases ask for their lock again and again, and never wait.
func (s suspect) lockedOut() obstacle {
	for _, waiter := range append([]*process{s.process}, s.children()...) {
		for _, file := range waiter.files {
			holders := s.lockHolders(waiter, file)
			if len(holders) == 0 {
				continue
			}
			subject := "it"
			if waiter != s.process {
				subject = "its child " + waiter.String()
			}
			o := obstacle{
				cause: fmt.Sprintf("%s is waiting for the lock on %s, which is held by %s", subject, text.Sanitize(file.path), list(holders)),
				hint:  inParentheses("let the holder finish, or end it", killCommand("", holders...)),
			}
			if other := holders[0]; other.runtime().Name != "" {
				o.cause = join(o.cause, ", a daemon that listens on ", other.endpoints())
				o.hint = inParentheses("give each daemon its own data directory, or end the other one", killCommand("", holders...))
			}
			return o
		}
	}
	return obstacle{}
}

func (r *report) lockHolders(waiter *process, file openFile) []*process {
	if file.locked || file.fd <= 2 {
		return nil
	}
	var holders []*process
	for _, p := range r.processes {
		if p != waiter && slices.ContainsFunc(p.files, func(f openFile) bool { return f.id == file.id && f.exclusive }) {
			holders = append(holders, p)
		}
	}
	return holders
}

func (s suspect) outOfFiles() obstacle {
	p := s.process
	if p.maxFiles == 0 || p.descriptors < p.maxFiles-1 {
		return obstacle{}
	}
	return obstacle{
		fmt.Sprintf("it has reached its limit of %d open files", p.maxFiles),
		"raise that limit (ulimit -n, or LimitNOFILE in a unit) and " + s.restart(),
	}
}

func (s suspect) stuckInKernel() obstacle {
	p := s.process
	for _, function := range p.waits {
		switch {
		case strings.Contains(function, "pipe_write"):
			if o := s.outputBlocked(); o.cause != "" {
				return o
			}
		case function == "fifo_open", function == "wait_for_partner":
			return obstacle{"it is opening a named pipe that nothing has open at the other end", "find the named pipe among its config, state and log files, remove it, and " + s.restart()}
		default:
			return obstacle{"it is blocked in the kernel, in " + text.Sanitize(function), "check the disks and network mounts that it uses, and the kernel's log (dmesg)"}
		}
	}
	return obstacle{}
}

func (s suspect) outputBlocked() obstacle {
	if !slices.ContainsFunc(s.process.pipes, isOutput) {
		return obstacle{}
	}
	return obstacle{
		join("it is blocked writing its log to a full pipe", ", which is not being read by ", list(s.readersOf(s.process))),
		"read its output as it comes, or send it to a file",
	}
}

func isOutput(pipe openFile) bool { return pipe.fd == 1 || pipe.fd == 2 }

// readersOf returns the processes at the other end of a process's output.
func (r *report) readersOf(writer *process) []*process {
	var readers []*process
	for _, p := range r.processes {
		reads := func(theirs openFile) bool {
			return theirs.readable && slices.ContainsFunc(writer.pipes, func(own openFile) bool { return isOutput(own) && own.path == theirs.path })
		}
		if p != writer && slices.ContainsFunc(p.pipes, reads) {
			readers = append(readers, p)
		}
	}
	return readers
}

// lostData looks at the files that the daemon has locked, which are its databases.
func (s suspect) lostData() obstacle {
	for _, file := range s.process.files {
		if file.locked && file.onDisk != "same" {
			return obstacle{"its database " + file.fate(), s.restart()}
		}
	}
	// A chmod leaves the same times as a rename, so the daemon must also be missing a file outside that directory.
	for _, dir := range s.process.moved {
		missesAFile := strings.Contains(s.trouble.Message, "no such file or directory") || strings.Contains(s.trouble.Message, "blob not found")
		if dir.changed > s.readConfigBy() && missesAFile && !strings.Contains(s.trouble.Message, dir.path+"/") {
			return obstacle{"its data directory was moved to " + text.Sanitize(dir.path) + " after it started", "move it back, or " + s.restart()}
		}
	}
	return obstacle{}
}

// fate says what has become of a file that is no longer the one at its path.
func (f openFile) fate() string {
	name, unlinked := strings.CutSuffix(f.path, " (deleted)")
	what := "hidden by a mount"
	if unlinked && f.onDisk == "replaced" {
		what = "replaced"
	} else if unlinked {
		what = "deleted"
	}
	return text.Sanitize(name) + " was " + what + " after it started"
}

// waitsForChild looks for a program, such as iptables or runc, that should have ended in a moment.
func (s suspect) waitsForChild() obstacle {
	const aMoment = 1500 * time.Millisecond
	for _, child := range s.children() {
		if child.age(s.clock) < aMoment {
			continue
		}
		return obstacle{
			fmt.Sprintf("its child %s has not ended: %s", child, child.commandLine()),
			inParentheses("find out what that program is waiting for, or end it", killCommand("", child)),
		}
	}
	return obstacle{}
}

// children returns the programs that a daemon is waiting for: those whose output it reads, and those that its shims run.
// It may have other children, such as plugins, or the background jobs of a script that it replaced.
func (s suspect) children() []*process {
	if d := s.process.runtime(); d.Name == "" || d.Supervisor {
		return nil
	}
	var children []*process
	for _, p := range s.processes {
		if p.parent == nil || p.state == "Z" || p.runtime().Name != "" {
			continue
		}
		isAwaited := p.descendsFrom(s.process) && slices.Contains(s.readersOf(p), s.process)
		if isAwaited || p.parent.isShimFor(s.socket) {
			children = append(children, p)
		}
	}
	return children
}

func (p *process) isShimFor(s socket) bool {
	return p.name == "containerd-shim" && slices.ContainsFunc(p.args, func(arg string) bool { return canonical(arg) == s.path })
}

func (p *process) commandLine() string {
	if len(p.args) == 0 {
		return text.Sanitize(p.name)
	}
	return quote(strings.Join(append([]string{path.Base(p.args[0])}, p.args[1:]...), " "))
}

// outdated says whether the daemon runs from, or was configured by, a file that has changed since.
// That is common and often harmless, so it is never taken for the cause of a daemon's silence.
func (s suspect) outdated() string {
	if fate := s.process.executablesFate(); fate != "" {
		return fate
	}
	p := s.process
	if p.manager() != p || p.otherRoot { // its manager writes its config
		return ""
	}
	for _, file := range p.configFiles {
		if file.changed > s.readConfigBy() {
			return "its config " + text.Sanitize(file.path) + " was changed after it started"
		}
	}
	return ""
}

// readConfigBy is when the daemon had made its socket. Its start would not do: a script may set things up and then become the daemon.
func (s suspect) readConfigBy() time.Duration {
	return max(s.process.started, s.clock.ofWall(s.socket.made)) + 100*time.Millisecond
}

// executablesFate is "" if a restart would run the same file.
func (p *process) executablesFate() string {
	switch {
	case p.exe.path != "" && p.exe.onDisk != "same":
		return "its executable " + p.exe.fate()
	// An older file may only be first in a PATH that the daemon was given, and was not found in.
	case p.program.path != "" && (p.program.changed > p.started || len(p.args) > 0 && strings.Contains(p.args[0], "/")):
		return "it runs " + text.Sanitize(p.exe.path) + ", but " + text.Sanitize(p.program.path) + " has been put in its place since"
	}
	return ""
}

// list names the first few processes.
func list(processes []*process) string {
	var names []string
	for _, p := range processes[:min(len(processes), 3)] {
		names = append(names, p.String())
	}
	return strings.Join(names, " and ")
}
