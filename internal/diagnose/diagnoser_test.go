package diagnose

import (
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

func TestANewSymptomEndsADiagnosisExceptInACrashLoop(t *testing.T) {
	for restarts, stands := range []bool{false, true} {
		d := NewDiagnoser(t.Context(), Config{Suspects: func() []string { return []string{"/x.sock"} }})
		d.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.SocketMissing}}, time.Now())
		d.diagnosis = Diagnosis{Dead: true, Restarts: restarts}
		d.Observe(&probe.Result{Fault: &fault.Error{Kind: fault.Silent}}, time.Now())
		d.Close()
		if d.diagnosis.Dead != stands {
			t.Errorf("after %d restarts, got %+v", restarts, d.diagnosis)
		}
	}
}
