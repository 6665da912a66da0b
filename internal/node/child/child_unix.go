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

// endDescendants kills what is left of an ended child's process group. If this process is PID 1
// they have become its children, and would stay as zombies.
func endDescendants(process *os.Process) {
	if err := syscall.Kill(-process.Pid, syscall.SIGKILL); err != nil {
		return // nothing is left
	}
	for {
		_, err := syscall.Wait4(-process.Pid, nil, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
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
