package poll

import (
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
)

// diagnoserOf returns one that has seen a missing socket. It is never started.
func diagnoserOf(place target.Place) *diagnoser {
	d := newDiagnoser(&target.Target{Place: place, Suspects: func() []string { return []string{"/x.sock"} }}, node.Remote(nil))
	d.observe(&probe.Result{Fault: &fault.Error{Kind: fault.SocketMissing}}, time.Now())
	return d
}

func TestANewSymptomEndsADiagnosisExceptInACrashLoop(t *testing.T) {
	for restarts, stands := range []bool{false, true} {
		d := diagnoserOf(target.Place{OS: "linux"})
		d.diagnosis = diagnose.Diagnosis{Dead: true, Restarts: restarts}
		if d.observe(&probe.Result{Fault: &fault.Error{Kind: fault.Silent}}, time.Now()); d.diagnosis.Dead != stands {
			t.Errorf("after %d restarts, got %+v", restarts, d.diagnosis)
		}
	}
}

func TestThisMachinesSystemdIsNotQueriedBelowAnInjectedRoot(t *testing.T) {
	defer func(before string) { discover.Root = before }(discover.Root)
	discover.Root = t.TempDir()
	for _, local := range []bool{false, true} {
		if due := diagnoserOf(target.Place{OS: "linux", Local: local}).dueIn(); (due == forever) != local {
			t.Errorf("with local %t, a diagnosis is due in %s", local, due)
		}
	}
}
