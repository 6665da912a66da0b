package readiness_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
	"github.com/runtimewait/runtimewait/readiness"
)

const (
	unitFailed   = "LoadState=loaded ActiveState=failed SubState=failed Result=exit-code"
	unitStarting = "LoadState=loaded ActiveState=activating SubState=start"
	unitAbsent   = "LoadState=not-found ActiveState=inactive SubState=dead"
	systemdHangs = "hangs"
	noSystemd    = ""
)

// diagnosedWait is a wait, on a fake clock, for a node whose containerd has no socket until readyAt.
type diagnosedWait struct {
	readyAt time.Duration
	// endpoint is the socket, unless it is set.
	endpoint string
	// unit gives containerd.service's properties at a time.
	unit           func(at time.Duration) string
	diagnosisTakes time.Duration

	mu               sync.Mutex
	diagnoses        []time.Duration
	calls, mostCalls atomic.Int32
	// commands has each as a line of a caller's log.
	commands []string
	reports  []readiness.Status
	end      time.Duration
	failure  *readiness.Error
}

// isAbout allows for the sleeps whose beginnings two diagnoses wait for.
func isAbout(got, want time.Duration) bool { return got >= want && got < want+time.Second }

func stays(unit string) func(time.Duration) string { return func(time.Duration) string { return unit } }

func (w *diagnosedWait) run(t *testing.T, limit time.Duration, opts ...readiness.Option) *diagnosedWait {
	const socket, section = "/run/containerd/containerd.sock", "\n@runtimewait-service "
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		exec := func(ctx context.Context, argv []string, stdout, _ io.Writer) error {
			at, output := time.Since(began), ""
			w.mostCalls.Store(max(w.mostCalls.Load(), w.calls.Add(1)))
			defer w.calls.Add(-1)
			w.mu.Lock()
			w.commands = append(w.commands, text.ShellLine(argv...)+"\n")
			w.mu.Unlock()
			switch {
			case slices.Contains(argv, node.SurveyScript) && at < w.readyAt:
				missing := slices.DeleteFunc(slices.Clone(argv), func(arg string) bool { return !strings.HasSuffix(arg, ".sock") })
				output = node.Marker + strings.Join(slices.Repeat([]string{"missing"}, len(missing)), "\t") + "\n"
			case slices.Contains(argv, "info"):
				output = `{"status": {"conditions": [{"type": "RuntimeReady", "status": true}]}}`
			case slices.Contains(argv, "runtimewait-service"):
				w.mu.Lock()
				w.diagnoses = append(w.diagnoses, at)
				w.mu.Unlock()
				time.Sleep(w.diagnosisTakes)
				switch unit := w.unit(at); unit {
				case systemdHangs:
					<-ctx.Done()
				case noSystemd:
				default:
					output = section + "socket absent " + socket + "\n" + section + "all-daemons\n" + section + "systemd /run/user/0 system\n" + section + "units system\n" +
						"Id=containerd.service\n" + strings.ReplaceAll(unit, " ", "\n") + "\n" + section + "answered system\n" + section + "uptime 1000.00\n"
				}
			}
			_, err := io.WriteString(stdout, output)
			return err
		}
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		err := waitForRuntime(ctx, cmp.Or(w.endpoint, socket), append(opts, readiness.WithExec("node", exec),
			readiness.WithProgress(func(s readiness.Status) { w.reports = append(w.reports, s) }))...)
		w.end = time.Since(began)
		errors.As(err, &w.failure)
	})
	return w
}

func TestALateRuntimeCostsNoDiagnosis(t *testing.T) {
	w := (&diagnosedWait{readyAt: 1700 * time.Millisecond, unit: stays(unitStarting)}).run(t, time.Minute)
	if w.failure != nil || w.diagnoses != nil {
		t.Errorf("the node was asked at %v, and the wait ended with %v", w.diagnoses, w.failure)
	}
}

func TestAnUnchangedDiagnosisIsRepeatedLessAndLessOften(t *testing.T) {
	want := []time.Duration{2 * time.Second, 7 * time.Second, 17 * time.Second, 37 * time.Second, 57 * time.Second}
	for _, unit := range []string{unitFailed, noSystemd} {
		// The backoff holds back attempts, and not the diagnosis.
		w := (&diagnosedWait{readyAt: time.Hour, unit: stays(unit)}).run(t, time.Minute, readiness.WithBackoff(time.Hour, time.Hour))
		if !slices.Equal(w.diagnoses, want) || w.failure.Status.Attempts != 1 {
			t.Errorf("%q: the node was asked at %v, not %v, in %d attempts", unit, w.diagnoses, want, w.failure.Status.Attempts)
		}
	}
}

// minikube's runner logs every command.
func TestAFailingMinuteWritesLittleToACallersLog(t *testing.T) {
	for name, c := range map[string]struct {
		endpoint string
		opts     []readiness.Option
	}{
		"by default": {}, "watching the unit": {opts: options(readiness.WithFailOnDeadService())}, "for auto": {endpoint: "auto"},
	} {
		w := (&diagnosedWait{endpoint: c.endpoint, readyAt: time.Hour, unit: stays(unitStarting)}).run(t, time.Minute, c.opts...)
		log := strings.Join(w.commands, "")
		lines := strings.Count(log, "\n")
		t.Logf("%s: %d diagnoses, %d lines, %d bytes", name, len(w.diagnoses), lines, len(log))
		if len(w.diagnoses) == 0 || lines > 200 || len(log) > 150_000 {
			t.Errorf("%s: want a diagnosis, within 200 lines and 150 KB", name)
		}
	}
}

func TestWithoutDiagnosisTheNodeIsNotAskedWhy(t *testing.T) {
	w := (&diagnosedWait{readyAt: time.Hour, unit: stays(unitFailed)}).run(t, time.Minute, readiness.WithoutDiagnosis())
	if w.diagnoses != nil || w.failure.Status.Service != nil || w.failure.Status.Reason != readiness.ReasonSocketMissing {
		t.Errorf("the node was asked at %v, and the wait ended with %v", w.diagnoses, w.failure)
	}
}

func TestByDefaultADeadUnitOnlyImprovesTheMessage(t *testing.T) {
	w := (&diagnosedWait{readyAt: time.Hour, unit: stays(unitFailed)}).run(t, time.Minute)
	if s := w.failure.Status; w.end != time.Minute || s.Reason != readiness.ReasonSocketMissing || w.failure.Permanent ||
		!strings.HasPrefix(s.Message, "containerd.service has failed") || s.Service == nil || s.Service.State != "failed" {
		t.Errorf("after %v: %+v", w.end, s)
	}
	if len(w.reports) != 2 || !isAbout(w.reports[1].Elapsed, 2*time.Second) {
		t.Errorf("want the symptom at once and the cause after 2 s, got %+v", w.reports)
	}
}

func TestFailOnDeadService(t *testing.T) {
	repairedAt := func(repair time.Duration) func(time.Duration) string {
		return func(at time.Duration) string {
			if at < repair {
				return unitFailed
			}
			return unitStarting
		}
	}
	restartsEvery := func(period time.Duration) func(time.Duration) string {
		return func(at time.Duration) string { return unitStarting + " NRestarts=" + strconv.Itoa(5+int(at/period)) }
	}
	for name, c := range map[string]struct {
		unit   func(time.Duration) string
		opts   []readiness.Option
		end    time.Duration
		reason readiness.Reason
	}{
		"failed":                       {stays(unitFailed), nil, 7 * time.Second, readiness.ReasonServiceFailed},
		"with no grace":                {stays(unitFailed), []readiness.Option{readiness.WithFailFast(0)}, 2 * time.Second, readiness.ReasonServiceFailed},
		"without fail-fast":            {stays(unitFailed), []readiness.Option{readiness.WithoutFailFast()}, time.Minute, readiness.ReasonServiceFailed},
		"repaired in the grace period": {repairedAt(4 * time.Second), []readiness.Option{readiness.WithFailFast(3 * time.Second)}, time.Minute, readiness.ReasonSocketMissing},
		"a crash loop":                 {restartsEvery(time.Second), []readiness.Option{readiness.WithFailFast(0)}, 7 * time.Second, readiness.ReasonServiceFailed},
		"a crash loop that has ended":  {restartsEvery(time.Hour), []readiness.Option{readiness.WithFailFast(0)}, time.Minute, readiness.ReasonSocketMissing},
		"not installed":                {stays(unitAbsent), nil, time.Minute, readiness.ReasonSocketMissing},
	} {
		w := (&diagnosedWait{readyAt: time.Hour, unit: c.unit}).run(t, time.Minute, append(c.opts, readiness.WithFailOnDeadService())...)
		if !isAbout(w.end, c.end) || w.failure.Status.Reason != c.reason {
			t.Errorf("%s: want %s after %v, got after %v: %v", name, c.reason, c.end, w.end, w.failure)
		}
	}
}

func TestAHungDiagnosisDelaysNothing(t *testing.T) {
	quickly := readiness.WithBackoff(100*time.Millisecond, 100*time.Millisecond)
	if w := (&diagnosedWait{readyAt: 3 * time.Second, unit: stays(systemdHangs)}).run(t, time.Minute, quickly); w.failure != nil || w.end > 3100*time.Millisecond || w.diagnoses == nil {
		t.Errorf("a runtime that is ready after 3 s was seen after %v: %v", w.end, w.failure)
	}
	if w := (&diagnosedWait{readyAt: time.Hour, unit: stays(systemdHangs)}).run(t, 4*time.Second); w.end != 4*time.Second {
		t.Errorf("a wait of 4 s ended after %v", w.end)
	}
}

func TestAHungDiagnosisDoesNotLengthenACheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowNode := func(ctx context.Context, argv []string, stdout, _ io.Writer) error {
			if !slices.Contains(argv, node.SurveyScript) {
				<-ctx.Done()
				return ctx.Err()
			}
			time.Sleep(7 * time.Second)
			_, err := io.WriteString(stdout, node.Marker+"missing\n")
			return err
		}
		status, _ := checkOnce(t.Context(), "/run/containerd/containerd.sock", readiness.WithExec("node", slowNode))
		if status.Reason != readiness.ReasonSocketMissing || status.Elapsed > 10*time.Second {
			t.Errorf("want SocketMissing within 10 s, got %+v", status)
		}
	})
}

func TestADiagnosisFitsBetweenTwoAttempts(t *testing.T) {
	w := (&diagnosedWait{readyAt: time.Hour, unit: stays(unitFailed), diagnosisTakes: 500 * time.Millisecond}).run(t, time.Minute)
	if w.mostCalls.Load() != 1 || len(w.diagnoses) < 5 {
		t.Errorf("%d calls of the caller's function overlapped in %d diagnoses", w.mostCalls.Load(), len(w.diagnoses))
	}
}
