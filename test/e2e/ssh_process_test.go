package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestSSHEndsWithTheCommand(t *testing.T) {
	sshd := lab.StartSSHD(t)
	for _, signal := range []string{"killed", "broken pipe"} {
		t.Run(signal, func(t *testing.T) {
			hung := lab.HungHost(t)
			hungJump := lab.HungHost(t)
			frozen := lab.NewLink(t, 0)
			sshd.ConfigureClient("Host behind\nProxyJump " + hungJump.Address + "\nHost *")
			temp, late := lab.Dir(t), lab.Dir(t)+"/late.sock"
			cmd := exec.CommandContext(t.Context(), "runtimewait", "--watch", "--json", "ssh://"+hung.Address, "ssh://behind", "ssh://"+frozen.Address+"/run/absent.sock", late)
			cmd.Env = append(os.Environ(), "TMPDIR="+temp)
			stdout, err := cmd.StdoutPipe()
			lab.Must(t, err)
			lab.Must(t, cmd.Start())
			awaitConnections(t, hung, 1)
			awaitConnections(t, hungJump, 1)
			lab.Eventually(t, func() string {
				if _, code := lab.Try("pgrep", "--full", "^perl .*/run/absent.sock"); code != 0 {
					return "no bridge has started"
				}
				return ""
			})
			frozen.Freeze()

			if signal == "killed" {
				lab.Must(t, cmd.Process.Kill())
			} else {
				stdout.Close()
				readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{Path: late}) // a change to print
			}
			lab.Contains(t, fmt.Sprint(cmd.Wait()), "signal: "+signal)
			lab.Eventually(t, func() string {
				processes, _ := lab.Try("pgrep", "-a", "-x", "ssh")
				files, _ := filepath.Glob(temp + "/*")
				return processes + strings.Join(files, " ")
			})
		})
	}
}

func TestSSHLeavesNoZombiesAsPID1(t *testing.T) {
	sshd := lab.StartSSHD(t)
	jump := lab.NewLink(t, 0)
	// Nothing listens on that port, so each ssh ends and orphans the one for its jump host.
	sshd.ConfigureClient("Host behind\nHostName 127.0.0.1\nPort 2223\nProxyJump " + jump.Address + "\nHost *")
	unshare := exec.Command("unshare", "--pid", "--fork", "--kill-child", "runtimewait", "ssh://behind")
	lab.Must(t, unshare.Start())
	zombiesAfter := func(logins int) []string {
		awaitConnections(t, jump, logins)
		pid1 := lab.Run(t, "pgrep", "--parent", fmt.Sprint(unshare.Process.Pid))
		zombies, _ := lab.Try("pgrep", "--parent", pid1, "--runstates", "Z")
		return strings.Fields(zombies)
	}
	// Any child is a zombie for a moment.
	early, late := zombiesAfter(4), zombiesAfter(6)
	if slices.ContainsFunc(early, func(pid string) bool { return slices.Contains(late, pid) }) {
		t.Errorf("the zombies %v became %v", early, late)
	}
	lab.Run(t, "kill", lab.Run(t, "pgrep", "--parent", fmt.Sprint(unshare.Process.Pid)))
	_ = unshare.Wait() // the signal makes it an error
}
