package child

import "syscall"

// detached takes the terminal away from a child, gives it a process group, and ends it if this process is killed.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
