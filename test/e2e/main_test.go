// Package e2e tests the library and the command against real runtimes.
package e2e

import (
	"errors"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestMain(m *testing.M) {
	lab.Suite{
		Slowest: []string{
			"TestNodesOnDocker20", "TestNodesOnDocker29", "TestServiceDiagnosis", "TestKubeadmPassesAfterTheWait",
			"TestWaitsSayWhyADaemonIsDead", "TestKindCreatesAClusterDuringTheWait", "TestKubeadmInit", "TestSSHLinks",
		},
		Alone: []string{"TestSSHOnceWithDefaultMaxStartups", "TestSSHOnceReachesAHostAfterHungOnes"},
	}.Main(m)
}

// waiting is a wait that runs while the test changes things.
type waiting struct {
	t    *testing.T
	done chan error

	mu   sync.Mutex
	seen []readiness.Status
}

func startWait(t *testing.T, endpoint string, opts ...readiness.Option) *waiting {
	w := &waiting{t: t, done: make(chan error, 1)}
	ctx := lab.Context(t)
	opts = append(opts, readiness.WithProgress(func(s readiness.Status) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.seen = append(w.seen, s)
	}))
	go func() { w.done <- readiness.WaitForRuntime(ctx, endpoint, opts...) }()
	return w
}

func (w *waiting) latest() readiness.Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.seen) == 0 {
		return readiness.Status{}
	}
	return w.seen[len(w.seen)-1]
}

// reaches returns once the wait reports the reason, with a message that has all the words.
func (w *waiting) reaches(reason readiness.Reason, words ...string) {
	w.t.Helper()
	lab.Eventually(w.t, func() string {
		s := w.latest()
		for _, word := range append(words, "") {
			if s.Reason != reason || !strings.Contains(s.Message, word) {
				return "still " + string(s.Reason) + ": " + s.Message
			}
		}
		return ""
	})
}

func (w *waiting) endsReady() readiness.Status {
	w.t.Helper()
	lab.Must(w.t, <-w.done)
	return w.latest()
}

// givesUp checks that a wait ends before its deadline, with the reason and the words.
func givesUp(t *testing.T, endpoint string, opts []readiness.Option, reason readiness.Reason, words ...string) readiness.Error {
	t.Helper()
	ctx := lab.Context(t)
	err := readiness.WaitForRuntime(ctx, endpoint, append([]readiness.Option{readiness.WithFailFast(0)}, opts...)...)
	var failure *readiness.Error
	if !errors.As(err, &failure) || failure.Status.Reason != reason || !failure.Permanent || ctx.Err() != nil {
		t.Fatalf("want to give up with %s, got: %v", reason, err)
	}
	t.Log(err)
	lab.Contains(t, err.Error(), words...)
	return *failure
}

func options(opts ...readiness.Option) []readiness.Option { return opts }

// startCommand runs a program until the returned function has its output and exit code.
func startCommand(t *testing.T, argv ...string) (wait func() (string, int)) {
	var output strings.Builder
	cmd := exec.CommandContext(lab.Context(t), argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	lab.Must(t, cmd.Start())
	return func() (string, int) {
		_ = cmd.Wait() // the code says it
		return output.String(), cmd.ProcessState.ExitCode()
	}
}

// exits checks a program's exit code and words, and returns its output.
func exits(t *testing.T, want int, argv []string, words ...string) string {
	t.Helper()
	output, code := lab.Try(argv...)
	t.Log(output)
	if code != want {
		t.Fatalf("%q exited with %d, not %d", argv, code, want)
	}
	lab.Contains(t, output, words...)
	return output
}

func command(args ...string) []string { return append([]string{"runtimewait"}, args...) }
