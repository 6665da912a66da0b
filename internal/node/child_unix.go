//go:build unix

package node

import (
	"errors"
	"os"
	"syscall"
)

func kill(process *os.Process) { _ = syscall.Kill(-process.Pid, syscall.SIGKILL) } // it may have ended

// endDescendants kills what is left of an ended child's process group. If this process is PID 1
// they have become its children, and would stay as zombies.
func endDescendants(process *os.Process) {
	if syscall.Kill(-process.Pid, syscall.SIGKILL) != nil {
		return
	}
	for {
		if _, err := syscall.Wait4(-process.Pid, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
