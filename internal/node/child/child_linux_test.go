package child

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A subreaper inherits orphans as PID 1 does.
func TestACancelledChildLeavesNoZombie(t *testing.T) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) })
	c, err := Start(exec.Command("sh", "-c", `sh -c 'sleep 60 & echo $$ $!; wait' & wait`), nil)
	if err != nil {
		t.Fatal(err)
	}
	var job, itsChild int
	_, err = fmt.Fscan(bufio.NewReader(c), &job, &itsChild)
	c.Close()
	<-c.Ended()
	if err != nil {
		t.Fatal(err)
	}
	for _, pid := range []int{job, itsChild} {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
			t.Errorf("this is left: %s", stat)
		}
	}
}

// An orphan would stay as a zombie under a PID 1 that does not reap.
func TestACancelledScriptReapsItsOwnProcesses(t *testing.T) {
	status := t.TempDir() + "/status"
	const script = `(sh -c 'echo started; exec sleep 600'; sleep 600); echo $? >"$0"; echo untrue`
	c, err := Start(exec.Command("sh", "-c", script, status), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	output := bufio.NewReader(c)
	if _, err := output.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	c.mu.Lock()
	process := c.process
	c.mu.Unlock()
	unwind(process, time.Minute)
	<-c.Ended()
	if _, err := os.Stat(status); err != nil {
		t.Errorf("the script did not outlive its subshell: %v", err)
	}
}

func TestWhatAScriptPrintsAfterCloseIsNotRead(t *testing.T) {
	c, err := Start(exec.Command("sh", "-c", `echo started; sleep 600; echo untrue`), nil)
	if err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(c)
	if _, err := output.ReadString('\n'); err != nil {
		t.Error(err)
	}
	go c.Close()
	if rest, _ := output.ReadString('\n'); rest != "" {
		t.Errorf("got %q", rest)
	}
	<-c.Ended()
}
