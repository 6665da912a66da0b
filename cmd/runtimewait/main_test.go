//go:build unix

package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/internal/testutil/testmachine"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// With this variable set, the test binary is the command.
const beTheCommand = "RUNTIMEWAIT_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(beTheCommand) != "" {
		os.Exit(run(context.Background(), os.Args[1:], testmachine.Options(), os.Stdout, os.Stderr))
	}
	testenv.Enter() // the command inherits it
	m.Run()
}

func command(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), beTheCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// TestGolden pins the flags, exit codes, JSON and messages. Scripts depend on the first three.
func TestGolden(t *testing.T) {
	dir := testenv.Dir(t)
	for name, behavior := range map[string]readinesstest.Behavior{
		"ready": {}, "starting": {InitFor: time.Hour}, "disabled": {DisableCRI: true}, "old": {Version: "1.5.2", V1Alpha2Only: true},
	} {
		behavior.Path = dir + "/" + name
		readinesstest.Start(t, readiness.Containerd, behavior)
	}
	readinesstest.Start(t, readiness.Docker, readinesstest.Behavior{Path: dir + "/docker"})
	testenv.WriteFile(t, dir+"/seven", "#!/bin/sh\nprintf '[%s]' \"$@\"; echo; exit 7\n")
	const onlyCRIVersion = "--preflight --skip cgroup-driver,mount-propagation --skip cni --skip cgroup-leak,responsive,oci-runtime,kubelet-support,inotify "

	for name, lines := range map[string][]string{
		"help": {"--help"},
		"exit-codes": {
			"./ready", "-v --api CRI ./ready", "-q --stable-for 0.05 ./ready", "--api containerd ./disabled", "-q --api docker -t 0 ./docker",
			"--fail-fast 0 ./disabled", "--once ./absent", "-q --once --network-ready ./ready", "-q --once ./starting ./ready ./disabled",
			"-q --fail-fast 1 ./disabled ./starting ./ready", "-t 1 ./starting", "-q --timeout 1s --fail-fast off ./disabled ./absent ./docker",
			onlyCRIVersion + "./old", onlyCRIVersion + "--kubelet-version 1.34 ./old -- ./seven",
			"-q ./ready -- ./seven -q $(x) --", "-q --once ./absent -- ./seven", "-q ./ready -- ./ready", "-q ./ready -- no-such-command",
			"./ready -- ./seven --preflight", "-q ./ready -- -t 5 ./seven", "-t 1 ./disabled", "-q -t 1 ./starting ./disabled",
			"--no-diagnosis --log-file x ./ready",
		},
		"usage": {
			"--nope", "-t soon", "-t -1", "--fail-fast never", "--api rkt ./a ./b", "--api=", "unix://run/x.sock ./ready tcp://docker", "--", "-q -v",
			"--once --stable-for 1", "--cgroup-driver systemd", "--preflight --skip dns", "--preflight --shared-mount var", "--preflight --slave-mount var",
			"--tlscert cert.pem tcp://127.0.0.1:1", "--tlscacert ca.pem --tlscert cert.pem --tlskey key.pem ./ready", "--network-ready --api docker",
			"kubeadm init", "kubeadm init --config x", "-timeout 5 --prefligt ./ready",
		},
		"json": {
			"-q --json ./ready ./docker", "-q --json --once ./disabled", "-q --json --kubelet-version 1.34 " + onlyCRIVersion + "./old",
			"--nope --json", "--json ./ready -- ./seven", "--json tcp://docker",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var got strings.Builder
			for _, line := range lines {
				got.WriteString(transcript(t, dir, line))
			}
			matchesGolden(t, "testdata/"+name+".txt", times.ReplaceAllString(got.String(), "${1}0"))
		})
	}
}

// transcript runs a command line in dir, and returns it with its output and exit code.
func transcript(t *testing.T, dir, line string) string {
	var got, stdout, stderr strings.Builder
	cmd := command(t, strings.Fields(line)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	_ = cmd.Run() // the code is in the file
	fmt.Fprintf(&got, "$ runtimewait %s\n%s", line, &stdout)
	for line := range strings.Lines(stderr.String()) {
		got.WriteString("stderr: " + line)
	}
	fmt.Fprintf(&got, "exit %d\n\n", cmd.ProcessState.ExitCode())
	return got.String()
}

var times = regexp.MustCompile(`(\[|after |"elapsedMs": )[0-9.]+(m?s)?`)

func matchesGolden(t *testing.T, path, got string) {
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s differs (-update rewrites it): %v\n%s", path, err, diff)
	}
}

func TestASignalEndsTheWaitWithTheDiagnosis(t *testing.T) {
	// A background job inherits an ignored SIGINT, and would pass that on.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
	defer signal.Reset(syscall.SIGINT)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		cmd := command(t, testenv.Dir(t)+"/x.sock", "--", "echo", "ran")
		pipe, err := cmd.StderrPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("the command did not start")
		}
		stderr := bufio.NewReader(pipe)
		_, _ = stderr.ReadString('\n') // it is waiting
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		last, _ := io.ReadAll(stderr)
		_ = cmd.Wait() // the code says it
		if cmd.ProcessState.ExitCode() != 128+int(signal) || !strings.Contains(string(last), "is not ready (SocketMissing") {
			t.Errorf("%v gives %v and %q", signal, cmd.ProcessState, last)
		}
	}
}

func TestTheCommandTakesOverTheProcess(t *testing.T) {
	cmd := command(t, readinesstest.Start(t, readiness.CRI, readinesstest.Behavior{}).Endpoint(), "--", "sh", "-c", `echo $$ "$(cat)"`)
	cmd.Stdin = strings.NewReader("stdin")
	if got, err := cmd.Output(); err != nil || string(got) != fmt.Sprintln(cmd.Process.Pid, "stdin") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheHelpFitsEightyColumns(t *testing.T) {
	for line := range strings.SplitSeq(helpText(), "\n") {
		if len(line) > 80 {
			t.Errorf("%d columns: %s", len(line), line)
		}
	}
}
