package lab

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

//go:embed isolate.sh
var isolateScript string

// joinCgroups moves the shell into the cgroups that precede "--", and runs what follows it.
const joinCgroups = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"`

// runInLab runs this test program again in a new lab, with flags that override its own. It returns the processor time used there.
func runInLab(ctx context.Context, shared string, output io.Writer, flags ...string) (used time.Duration, err error) {
	cgroups, err := makeCgroups("runtimewait-" + rand.Text())
	defer func() { err = errors.Join(err, removeCgroups(cgroups)) }()
	if err != nil {
		return 0, err
	}
	tests := exec.CommandContext(ctx, "sh", slices.Concat([]string{"-ec", joinCgroups, "sh"}, cgroups, []string{
		"--", "unshare", "--mount", "--net", "--pid", "--cgroup", "--fork", "--mount-proc", "--kill-child",
		"sh", "-c", isolateScript, "isolate.sh", Cached(""),
	}, os.Args, flags)...)
	tests.Env = environment(shared)
	tests.Stdout = output
	tests.Stderr = output
	if err := tests.Start(); err != nil {
		return 0, err
	}
	err = tests.Wait()
	return tests.ProcessState.UserTime() + tests.ProcessState.SystemTime(), err
}

// environment leaves out whatever could name one of the machine's own runtimes.
func environment(shared string) []string {
	path := []string{shared + "/bin", Cached("crictl"), Cached("wait4x"), "/usr/sbin:/usr/bin:/sbin:/bin"}
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "RUNTIMEWAIT_") && !strings.HasPrefix(variable, "GO") && !strings.HasPrefix(variable, "CI=")
	})
	return append(kept, "PATH="+strings.Join(path, ":"), "HOME=/run/lab/home", sharedVariable+"="+shared, "RUNTIMEWAIT_CACHE="+Cached(""))
}
