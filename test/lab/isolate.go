// Package lab starts real runtimes for tests, inside private mount, network, PID and cgroup namespaces.
package lab

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

//go:embed isolate.sh
var isolateScript string

// sharedVariable names the directory that holds what was built, and is set only inside the namespaces.
const sharedVariable = "RUNTIMEWAIT_LAB"

// Main is a package's TestMain. It builds the command and the CAPD example, calls each of prepare
// while there still is a network, and runs the tests in the namespaces with the programs in PATH.
func Main(m *testing.M, prepare ...func(shared string) error) {
	if Shared() != "" {
		os.Exit(m.Run())
	}
	if err := canRun(); err != nil && os.Getenv("CI") == "" {
		fmt.Println("skipping the tests of real runtimes:", err)
		return
	} else if err != nil {
		fmt.Println("cannot test real runtimes:", err)
		os.Exit(1)
	}
	if err := runIsolated(prepare); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// Shared is the directory that Main's prepare functions were given. Its bin is in PATH.
func Shared() string { return os.Getenv(sharedVariable) }

// Cached returns a path in the cache that runtimes/install.sh fills.
func Cached(path string) string {
	dir, _ := os.UserCacheDir() // without one, canRun finds nothing
	return filepath.Join(cmp.Or(os.Getenv("RUNTIMEWAIT_CACHE"), filepath.Join(dir, "runtimewait")), path)
}

// Checkout is the repository's top directory.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../..")
}

func canRun() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("they need Linux and root")
	}
	if _, err := os.Stat(Cached("node.done")); err != nil {
		return errors.New("they are not installed; run make e2e")
	}
	return nil
}

// joinCgroups moves the shell into the cgroups that precede "--", and runs what follows it.
const joinCgroups = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"`

func runIsolated(prepare []func(string) error) (err error) {
	shared, err := os.MkdirTemp("", "lab")
	if err != nil {
		return err
	}
	defer os.RemoveAll(shared)
	if err := os.Chmod(shared, 0o755); err != nil { // some tests run the command as another user
		return err
	}
	build := exec.Command("go", "build", "-o", shared+"/bin/", "./cmd/runtimewait", "./examples/capd")
	build.Dir, build.Env = Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	for _, step := range prepare {
		if err := step(shared); err != nil {
			return err
		}
	}
	cgroups, err := makeCgroups("runtimewait-" + filepath.Base(shared))
	defer func() { err = errors.Join(err, removeCgroups(cgroups)) }()
	if err != nil {
		return err
	}
	// An interrupt ends the namespaces, and leaves this process to remove the cgroups.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tests := exec.CommandContext(ctx, "sh", slices.Concat([]string{"-ec", joinCgroups, "sh"}, cgroups, []string{
		"--", "unshare", "--mount", "--net", "--pid", "--cgroup", "--fork", "--mount-proc", "--kill-child",
		"sh", "-c", isolateScript, "isolate.sh", Cached(""),
	}, os.Args)...)
	tests.Env, tests.Stdout, tests.Stderr = environment(shared), os.Stdout, os.Stderr
	return tests.Run()
}

// environment leaves out whatever could name one of the machine's own runtimes.
func environment(shared string) []string {
	path := []string{shared + "/bin", Cached("crictl"), Cached("wait4x"), "/usr/sbin:/usr/bin:/sbin:/bin"}
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "RUNTIMEWAIT_") && !strings.HasPrefix(variable, "GO") && !strings.HasPrefix(variable, "CI=")
	})
	return append(kept, "PATH="+strings.Join(path, ":"), "HOME=/run/lab/home", sharedVariable+"="+shared, "RUNTIMEWAIT_CACHE="+Cached(""))
}
