// Package lab starts real runtimes for tests. A lab is a set of private mount, network, PID and cgroup namespaces.
package lab

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// sharedVariable names the directory that holds what was built, and is set only inside a lab.
const sharedVariable = "RUNTIMEWAIT_LAB"

// Suite says how a package's tests are run.
type Suite struct {
	// Prepare, if set, is called once before the tests, while there still is a network.
	Prepare func(shared string) error
	// Slowest names the tests to start first, so that no long one runs alone at the end.
	Slowest []string
	// Alone names the tests that need all of the processors. They run last, one at a time.
	Alone []string
}

// Main is the TestMain of a package that needs no settings.
func Main(m *testing.M) { Suite{}.Main(m) }

// Main builds the command and the CAPD example, and runs each top-level test in a lab of its own, with those programs in PATH.
func (s Suite) Main(m *testing.M) {
	if Shared() != "" {
		os.Exit(m.Run())
	}
	flag.Parse()
	err := canRun()
	if err != nil && os.Getenv("CI") == "" {
		fmt.Println("skipping the tests of real runtimes:", err)
		return
	}
	if err != nil {
		fmt.Println("cannot test real runtimes:", err)
		os.Exit(1)
	}
	if err := s.run(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func (s Suite) run() error {
	shared, err := os.MkdirTemp("", "lab")
	if err != nil {
		return err
	}
	defer os.RemoveAll(shared)
	if err := os.Chmod(shared, 0o755); err != nil { // some tests run the command as another user
		return err
	}
	if err := Build(Checkout(), shared+"/bin/", "./cmd/runtimewait", "./examples/capd"); err != nil {
		return err
	}
	if s.Prepare != nil {
		if err := s.Prepare(shared); err != nil {
			return err
		}
	}
	tests, err := separateTests(shared)
	if err != nil {
		return err
	}
	// An interrupt ends the labs, and leaves this process to remove their cgroups.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(tests) < 2 {
		_, err := runInLab(ctx, shared, os.Stdout)
		return err
	}
	return s.runSideBySide(ctx, shared, tests)
}

// Build compiles static programs of the module in dir. It has a release's flags, so that the two share Go's build cache.
func Build(dir, output string, packages ...string) error {
	build := exec.Command("go", append([]string{"build", "-trimpath", "-o", output}, packages...)...)
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// Shared is the directory that a Suite's Prepare was given. Its bin is in PATH.
func Shared() string { return os.Getenv(sharedVariable) }

// Cached returns a path in the cache that runtimes/install.sh fills.
func Cached(path string) string {
	if cache := os.Getenv("RUNTIMEWAIT_CACHE"); cache != "" {
		return filepath.Join(cache, path)
	}
	dir, _ := os.UserCacheDir() // without one, canRun finds nothing
	return filepath.Join(dir, "runtimewait", path)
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
