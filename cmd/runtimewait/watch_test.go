//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// start returns a function that waits for the exit code. A command that is still running after a minute is killed, and gives -1.
func start(t *testing.T, cmd *exec.Cmd) (exitCode func() int) {
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	timer := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { timer.Stop() })
	return func() int {
		_ = cmd.Wait() // the code says it
		return cmd.ProcessState.ExitCode()
	}
}

func TestWatchPrintsALineForEachChangeUntilASignal(t *testing.T) {
	t.Parallel()
	for format, lines := range map[string][]string{
		"--json=false": {" Ready: cri-o", "(restarts seen: 1)"},
		"--json":       {`"reason":"Ready"`, `"restarts":1`},
	} {
		runtime := readinesstest.Start(t, readiness.CRI, readinesstest.Behavior{})
		cmd := command(t, "--watch", format, runtime.Endpoint())
		pipe := cmd.StderrPipe
		if format == "--json" {
			pipe = cmd.StdoutPipe
		}
		output, err := pipe()
		if err != nil {
			t.Fatal(err)
		}
		exitCode, printed := start(t, cmd), bufio.NewScanner(output)
		for _, want := range lines {
			for !strings.Contains(printed.Text(), want) {
				if !printed.Scan() {
					t.Fatalf("%s: no line has %s", format, want)
				}
				if json.Valid(printed.Bytes()) != (format == "--json") {
					t.Errorf("%s: this line has the other format: %s", format, printed.Text())
				}
			}
			runtime.Restart(readinesstest.Behavior{})
		}
		_ = cmd.Process.Signal(syscall.SIGTERM)
		if code := exitCode(); code != 143 {
			t.Errorf("%s: SIGTERM gave exit code %d, want 143", format, code)
		}
	}
}

func TestTheExitCodesOfWatch(t *testing.T) {
	t.Parallel()
	disabled := readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{DisableCRI: true}).Endpoint()
	for args, want := range map[string]int{
		"-t 0.3 " + disabled: exitReady, "ftp://host": exitUsage, "--once " + disabled: exitUsage,
		"--preflight " + disabled: exitUsage, disabled + " -- true": exitUsage,
	} {
		if code := start(t, command(t, strings.Fields("--watch "+args)...))(); code != want {
			t.Errorf("--watch %s gave exit code %d, want %d", args, code, want)
		}
	}
}

func TestWatchHasNoTimeoutUnlessOneIsGiven(t *testing.T) {
	for args, want := range map[string]time.Duration{"--watch": 0, "--watch -t 5": 5 * time.Second} {
		if s, err := parseFlags(strings.Fields(args)); err != nil || s.timeout != want {
			t.Errorf("%s gave the timeout %s and %v, want %s", args, s.timeout, err, want)
		}
	}
}

// fullPipe returns the writing end of a pipe that takes nothing more.
func fullPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	fd := int(w.Fd())
	for err = syscall.SetNonblock(fd, true); err == nil; {
		_, err = syscall.Write(fd, []byte{0})
	}
	if err := syscall.SetNonblock(fd, false); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestAFullPipeDoesNotHoldTheCommandPastItsDeadline(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]int{"--watch=false": exitTimedOut, "--json": exitTimedOut, "--watch --json": exitReady} {
		cmd := command(t, append(strings.Fields(flags), "-t", "0.3", testenv.Dir(t)+"/x.sock")...)
		cmd.Stdout, cmd.Stderr = fullPipe(t), fullPipe(t)
		if code := start(t, cmd)(); code != want {
			t.Errorf("%s gave exit code %d, want %d", flags, code, want)
		}
	}
}

func TestAFullPipeDoesNotHoldTheCommandPastSIGTERM(t *testing.T) {
	t.Parallel()
	socket := testenv.Dir(t) + "/x.sock"
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	cmd := command(t, "-t", "0", socket)
	cmd.Stderr = fullPipe(t)
	exitCode := start(t, cmd)
	// Once it has connected, it handles signals itself.
	if conn, err := listener.Accept(); err == nil {
		conn.Close()
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if code := exitCode(); code != 143 {
		t.Errorf("got exit code %d, want 143", code)
	}
}
