package diagnose

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// watched is a diagnoser of containerd's socket on a node whose script prints output. It records each inspection.
type watched struct {
	*Diagnoser
	times    []time.Duration
	logFiles []string
}

func watch(ctx context.Context, config Config, output string) *watched {
	w := &watched{}
	began := time.Now()
	config.Suspects = func() []string { return []string{containerdSocket} }
	config.Node = node.Remote(func(_ context.Context, argv ...string) (node.Output, error) {
		w.times = append(w.times, time.Since(began))
		w.logFiles = append(w.logFiles, argv[len(argv)-2])
		return node.Output{Stdout: output}, nil
	})
	w.Diagnoser = NewDiagnoser(ctx, config)
	return w
}

// sees reports one failed attempt, and lets time pass.
func (w *watched) sees(kind *fault.Kind, then time.Duration) *probe.Result {
	result := &probe.Result{Fault: &fault.Error{Kind: kind}}
	w.Observe(result, time.Now())
	time.Sleep(then)
	synctest.Wait()
	w.Explain(result)
	return result
}

func TestOnlyTheDaemonsOwnFailuresAreDiagnosed(t *testing.T) {
	for kind, want := range map[*fault.Kind]bool{
		fault.SandboxFailed: true, fault.RuntimeNotReady: true, fault.Initializing: true, fault.CRIDisabled: true,
		fault.Unstable: false, fault.Unreachable: false, fault.SocketForbidden: false, fault.FoundDocker: false,
		fault.NetworkNotReady: false, fault.SettingMissing: false, fault.SeveralRuntimes: false, fault.TooSlowForKubeadm: true,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := watch(t.Context(), Config{}, "")
			w.sees(kind, 3*time.Second)
			w.Close()
			if got := len(w.times) > 0; got != want {
				t.Errorf("%s: diagnosed is %t, want %t", kind.Reason, got, want)
			}
		})
	}
}

func TestALiveDaemonsLogIsAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{}, bareNode("absent "+containerdSocket, proc(60, "containerd", 1, 990), section("log 60 /job.out", stamp(995), "x")))
		w.sees(fault.SocketMissing, 8*time.Second)
		w.Close()
		if want := []string{"", "/job.out"}; !slices.Equal(w.logFiles, want) {
			t.Errorf("the inspections named the logs %q, want %q", w.logFiles, want)
		}
	})
}

// follows gives the diagnoser one result and one report after another, and returns the cause after each.
func follows(t *testing.T, events ...event) (causes []string) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{LogFile: "/out"}, "")
		defer w.Close()
		for _, s := range events {
			result := &probe.Result{Restarts: s.restarts}
			if s.kind != nil {
				result.Fault = &fault.Error{Kind: s.kind}
			}
			w.Observe(result, time.Now())
			if s.report != "" {
				w.receive(&inspection{sockets: []string{containerdSocket}, began: time.Now(), stdout: s.report})
			}
			causes = append(causes, w.diagnosis.Cause)
		}
	})
	return causes
}

type event struct {
	kind     *fault.Kind // nil for ready
	restarts int
	report   string // "" if the node is not asked
}

const gaveUp = "the daemon exited, and the log /out says: gave up"

var fatalLog = section("log named /out", stamp(999), `level=fatal msg="gave up"`)

func TestAnObstacleOutlivesItsDaemon(t *testing.T) {
	starting := event{kind: fault.SocketMissing, report: bareNode(absentSocket, daemonSince(990))}
	blocked := event{kind: fault.SocketMissing, report: bareNode(absentSocket, daemonSince(990, "locked-out /a.db", "holder 7 cp"))}
	gone := event{kind: fault.SocketMissing, report: bareNode(absentSocket, fatalLog)}
	const before = " (before it exited: " + notYetListening + ": it is waiting for the lock on /a.db, which is held by cp (PID 7))"
	for name, c := range map[string]struct {
		events []event
		cause  string
	}{
		"it gave up":     {[]event{blocked, gone, gone}, gaveUp + before},
		"it got past it": {[]event{blocked, starting, gone}, gaveUp},
		"it was ready":   {[]event{blocked, {}, gone}, gaveUp},
	} {
		if got := follows(t, c.events...)[2]; got != c.cause {
			t.Errorf("%s:\nwant %q\n got %q", name, c.cause, got)
		}
	}
}

func TestACrashLoopKeepsItsCause(t *testing.T) {
	socket := presentSocket + "\nmade " + stamp(998)
	down := bareNode(socket, fatalLog)
	upAgain := bareNode(socket, daemonSince(999, listensOnDefault), section("log 60 /out", stamp(999), `level=fatal msg="gave up"`, begins))
	logEmptied := bareNode(socket, daemonSince(999))
	causes := follows(t,
		event{fault.Unstable, 1, down}, event{fault.SocketRefused, 1, ""}, event{fault.Initializing, 1, upAgain}, event{fault.Unstable, 2, ""},
		event{fault.HungUp, 2, logEmptied}, event{fault.ServerError, 2, ""}, event{fault.SocketRefused, 2, logEmptied}, event{fault.SocketMissing, 3, bareNode("absent /x.sock")},
		event{fault.CRIDisabled, 3, ""})
	if want := append(slices.Repeat([]string{gaveUp}, 8), ""); !slices.Equal(causes, want) {
		t.Errorf("want one cause until the daemon answers, got %q", causes)
	}
}

func TestANewSymptomEndsAnyOtherDiagnosis(t *testing.T) {
	causes := follows(t, event{fault.SocketMissing, 0, fakeNode{units: containerd(isFailed)}.String()}, event{kind: fault.Silent})
	if causes[0] == "" || causes[1] != "" {
		t.Errorf("got %q", causes)
	}
}

func TestANodeWhoseSymptomsKeepChangingIsAskedLessAndLess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{}, bareNode(absentSocket))
		for range 30 {
			w.sees(fault.SocketMissing, time.Second)
			w.sees(fault.Silent, time.Second)
		}
		w.Close()
		if len(w.times) < 4 || len(w.times) > 8 {
			t.Errorf("in a minute, the node was asked at %v", w.times)
		}
	})
}

func TestAPodThatHangsIsDiagnosedDuringItsAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{TestPod: true}, bareNode("present "+containerdSocket, proc(60, "containerd", 1, 200, "locked-out /a.db", "holder 7 cp")))
		defer w.Close()
		time.Sleep(time.Minute)
		if d := w.sees(fault.PodStarting, 0).Diagnosis; d == nil || d.Cause == "" {
			t.Errorf("got %+v after inspections at %v", d, w.times)
		}
	})
}

func TestADaemonThatAnswersAfterACrashLoopIsNotDead(t *testing.T) {
	d := NewDiagnoser(t.Context(), Config{Suspects: func() []string { return []string{"/x.sock"} }, FailOnDeadService: true})
	defer d.Close()
	d.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.SocketMissing}}, time.Now())
	d.latest = &inspection{}
	d.diagnosis = Diagnosis{Dead: true, crashed: true}
	result := probe.Result{API: "cri", Fault: &fault.Error{Kind: fault.CRIDisabled}}
	d.Observe(&result, time.Now())
	d.Explain(&result)
	if result.Fault.Kind != fault.CRIDisabled {
		t.Errorf("got %s, want the daemon's own answer", result.Fault.Kind.Reason)
	}
}

func TestAWaitDoesNotGiveUpWhileARunOfACrashLoopAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t.Context(), Config{FailOnDeadService: true}, fakeNode{units: containerd(isBetween, "NRestarts=5")}.String())
		defer w.Close()
		if down := w.sees(fault.SocketRefused, diagnoseAfter); down.Fault.Kind != fault.ServiceFailed || down.Stale {
			t.Errorf("between two runs, got %+v", down)
		}
		up := &probe.Result{API: "cri", Fault: &fault.Error{Kind: fault.Unstable}}
		w.Observe(up, time.Now())
		w.Explain(up)
		if up.Fault.Kind != fault.ServiceFailed || !up.Stale {
			t.Errorf("during a run, got %+v", up)
		}
	})
}
