//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func kill(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) } // it may have ended

// endDescendants kills what is left of an ended child's session, which can have several process groups:
// GNU's timeout makes one. If this process is PID 1 they have become its children, and would stay as zombies.
func endDescendants(process *os.Process) {
	kill(process)
	reap(-process.Pid)
	// A process that is reaped may have left children of its own.
	for reaped := true; reaped; {
		reaped = false
		members := inSession(process.Pid)
		for _, pid := range members {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
		}
		for _, pid := range members {
			reaped = reap(pid) || reaped
		}
	}
}

// reap waits for those of this process's children that pid stands for, and reports whether there was one.
func reap(pid int) (found bool) {
	for {
		_, err := syscall.Wait4(pid, nil, 0, nil)
		switch {
		case err == nil:
			found = true
		case !errors.Is(err, syscall.EINTR):
			return found
		}
	}
}

// start runs a shell that acts when its stdin ends, which only this process holds open.
func (w *Watchdog) start(process *os.Process) (stop func()) {
	const script = `read -r _; kill -s KILL -- "-$1"; [ -z "$2" ] || { rm -f "$2"; rmdir "${2%/*}"; }`
	cmd := exec.Command("/bin/sh", "-c", script, "runtimewait-watchdog", strconv.Itoa(process.Pid), w.Socket)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a signal to our process group must not reach it
	_, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return func() {} // the child is still killed by Close
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // the signal makes it an error
	}
}
