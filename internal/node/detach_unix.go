//go:build unix

package node

import (
	"os/exec"
	"syscall"
)

// detach takes the terminal away from cmd, and makes its end the end of its helpers, such as a ProxyCommand.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
