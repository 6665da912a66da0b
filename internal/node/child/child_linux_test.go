package child

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"testing"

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
