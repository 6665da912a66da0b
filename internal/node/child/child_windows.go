package child

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached takes the console away from a child.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}

func kill(process *os.Process) { _ = process.Kill() } // it may have ended

// endDescendants does nothing: Windows has no process groups to kill, and no zombies.
func endDescendants(*os.Process) {}

// start does nothing: it takes a shell and a process group.
func (*Watchdog) start(*os.Process) (stop func()) { return func() {} }
