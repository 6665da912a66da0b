package child

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// detached takes the terminal away from a child, gives it a session, and ends it if this process is killed.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// inSession lists the processes of a session, zombies too.
func inSession(session int) []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // those that were read still count
	var members []int
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		sid, err := unix.Getsid(pid)
		if err == nil && sid == session {
			members = append(members, pid)
		}
	}
	return members
}
