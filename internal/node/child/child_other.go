//go:build unix && !linux

package child

import "syscall"

// detached takes the terminal away from a child, and gives it a session.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// inSession finds nothing: without /proc, only the child's own process group is known.
func inSession(int) []int { return nil }
