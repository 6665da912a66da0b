//go:build unix && !linux

package child

import "syscall"

// detached takes the terminal away from a child, and gives it a process group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
