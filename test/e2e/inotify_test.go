package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/runtimewait/runtimewait/test/lab"
)

// userWithInotify makes a user namespace with a limit of its own. It returns how to run a program there,
// and a function after whose call only that many instances are left.
func userWithInotify(t *testing.T, limit int) (enter []string, leaveOnly func(left int)) {
	const holder = `$| = 1; print "in\n"; while (my $count = <STDIN>) { syscall(0 + $ARGV[0], 0) for 1 .. $count; print "held\n" }`
	setLimit := fmt.Sprintf(`echo %d >/proc/sys/user/max_inotify_instances; exec "$@"`, limit)
	cmd := exec.CommandContext(lab.Context(t), "unshare", "--map-root-user", "sh", "-ec", setLimit, "sh", "perl", "-e", holder, strconv.Itoa(unix.SYS_INOTIFY_INIT1))
	stdin, err := cmd.StdinPipe()
	lab.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	lab.Must(t, err)
	lab.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	replies := bufio.NewReader(stdout)
	_, err = replies.ReadString('\n')
	lab.Must(t, err)
	return []string{"nsenter", "--user", "--preserve-credentials", "--target", strconv.Itoa(cmd.Process.Pid)}, func(left int) {
		fmt.Fprintln(stdin, limit-left)
		_, err := replies.ReadString('\n')
		lab.Must(t, err)
	}
}

func TestTheLastInotifyInstancesAreLeftToTheRuntime(t *testing.T) {
	// startWaiting returns once the wait has reported its first attempt.
	startWaiting := func(t *testing.T, enter []string, socket string) *exec.Cmd {
		argv := slices.Concat(enter, command("--verbose", socket))
		cmd := exec.CommandContext(lab.Context(t), argv[0], argv[1:]...)
		log := lab.Dir(t) + "/log"
		output, err := os.Create(log)
		lab.Must(t, err)
		defer output.Close()
		cmd.Stderr = output
		lab.Must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
		lab.Eventually(t, func() string {
			if printed, _ := os.ReadFile(log); !strings.Contains(string(printed), "SocketMissing") {
				return "it has printed " + string(printed)
			}
			return ""
		})
		return cmd
	}
	holds := func(t *testing.T, wait *exec.Cmd, want int) {
		t.Helper()
		lab.Eventually(t, func() string {
			if got := lab.InotifyInstances(wait.Process.Pid); got != want {
				return fmt.Sprintf("the wait holds %d instances, not %d", got, want)
			}
			return ""
		})
	}

	// containerd 1.6 needs one.
	for _, limit := range []int{1, 40} {
		t.Run(fmt.Sprint("one of ", limit, " is left"), func(t *testing.T) {
			enter, leaveOnly := userWithInotify(t, limit)
			leaveOnly(1)
			d := lab.Containerd(t, lab.Containerd1, "")
			wait := startWaiting(t, enter, d.Socket)
			d.Argv = slices.Concat(enter, d.Argv)
			d.Launch()
			lab.Must(t, wait.Wait())
		})
	}

	t.Run("they run out during the wait", func(t *testing.T) {
		enter, leaveOnly := userWithInotify(t, 40)
		wait := startWaiting(t, enter, lab.Dir(t)+"/x.sock")
		holds(t, wait, 1)
		leaveOnly(2)
		holds(t, wait, 0)
	})
}
