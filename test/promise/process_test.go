package promise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runtimewait/runtimewait/test/lab"
)

// process is a child of the test, in a process group of its own.
type process struct {
	pid int
	// log is a file and not a pipe, so what has been printed can be read at once.
	log   string
	ended chan struct{}
	// These are set when ended is closed.
	code     int
	lastName string
}

// startProcess starts cmd in the PID namespace of another process, and ends it with the test.
// nsenter could do that only by staying as its parent.
func startProcess(t *testing.T, cmd *exec.Cmd, namespaceOf int, log string) *process {
	t.Helper()
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	lab.Must(t, err)
	defer output.Close()
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", namespaceOf))
	lab.Must(t, err)
	defer namespace.Close()
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the changed thread ends with this goroutine
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWPID)
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	lab.Must(t, <-started)

	p := &process{pid: cmd.Process.Pid, log: log, ended: make(chan struct{})}
	go p.reap(cmd)
	t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

// reap first notes which program the process was at its end.
func (p *process) reap(cmd *exec.Cmd) {
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, p.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
	p.lastName = programName(p.pid)
	_ = cmd.Wait() // the code says it
	p.code = cmd.ProcessState.ExitCode()
	close(p.ended)
}

// programName is empty for a process that has been reaped.
func programName(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSpace(string(name))
}

// name is that of the program that the process is, or was at its end.
func (p *process) name() string {
	if !p.hasEnded() {
		if name := programName(p.pid); name != "" {
			return name
		}
	}
	<-p.ended
	return p.lastName
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// endsBy waits for the end until the deadline, and reports whether it came.
func (p *process) endsBy(deadline time.Time) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(time.Until(deadline)):
		return p.hasEnded()
	}
}

// stop signals the whole group, and returns once the process has ended.
func (p *process) stop(signal syscall.Signal) {
	if p.hasEnded() {
		return
	}
	_ = syscall.Kill(-p.pid, signal) // it may just have ended
	if !p.endsBy(time.Now().Add(lab.Patience)) {
		p.stop(syscall.SIGKILL)
	}
}

func (p *process) output() string {
	output, _ := os.ReadFile(p.log) // startProcess has made it
	return string(output)
}
