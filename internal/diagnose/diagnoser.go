package diagnose

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// Config says which node to ask, and what to make of its answer.
type Config struct {
	Node node.Node
	// NodeName is the same in every call that reaches the node. If it is Unique to it, those calls share their inspections.
	NodeName string
	Unique   bool
	// Suspects returns the sockets to ask about, or nil while the node is out of reach.
	Suspects func() []string
	// LogFile is where on the node the daemon's output goes, if the caller has said.
	LogFile string
	// Allowed, if set, is called before each inspection, which is put off if it returns false.
	Allowed func() bool

	// Once is for a single attempt, whose result waits for the diagnosis. OnceLimit, if not 0, bounds the two together.
	Once      bool
	OnceLimit time.Duration
	// TestPod says that the first attempt may last until the end of the wait, when it is too late to inspect the node.
	TestPod bool
	// FailOnDeadService turns a failed, masked or crash-looping unit into a permanent fault.
	FailOnDeadService bool
}

// Diagnoser asks a node why its daemon is not serving. It does so in a goroutine and on a schedule of its own.
type Diagnoser struct {
	config      Config
	ctx         context.Context
	cancel      context.CancelFunc
	found       chan struct{}
	inspections sync.WaitGroup

	mu         sync.Mutex
	timer      *time.Timer // nil until an inspection is first due
	inspecting bool
	shared     *sharedNode // nil until the first inspection

	// symptom is what the probes see. It counts only since troubledSince, which is zero when they see none.
	symptom                    Symptom
	symptomSince               time.Time
	sockets                    []string
	troubledSince              time.Time
	attemptBegan, attemptEnded time.Time
	restarts                   int
	// diedAt is when the daemon was last found dead, or found to have restarted.
	diedAt time.Time

	latest *inspection // nil until one has ended
	// pause is the time from the latest inspection to the next. It grows while they find the same.
	pause time.Duration
	// inspected counts the inspections since troubledSince.
	inspected int
	notUntil  time.Time
	diagnosis Diagnosis
	// logFile is the caller's, or else the one that the daemon was last seen to write to.
	logFile string
	// obstacle is what was in the daemon's way when it was last seen alive, or "".
	obstacle string
}

// NewDiagnoser returns one that asks nothing once ctx has ended. It has to be closed.
func NewDiagnoser(ctx context.Context, config Config) *Diagnoser {
	d := &Diagnoser{config: config, logFile: config.LogFile, found: make(chan struct{}, 1)}
	d.ctx, d.cancel = context.WithCancel(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	if config.Once {
		// A single attempt cannot wait for its own end to find out why it is silent.
		d.inspectIn(diagnoseAfter)
	} else if config.TestPod {
		d.inspectIn(diagnoseEvery)
	}
	return d
}

// Close ends the inspection that is under way, and waits for it.
func (d *Diagnoser) Close() {
	d.mu.Lock()
	d.cancel()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.mu.Unlock()
	d.inspections.Wait()
	if d.shared != nil {
		d.shared.leave()
	}
}

// Found delivers after each inspection.
func (d *Diagnoser) Found() <-chan struct{} { return d.found }

// Explain adds the diagnosis to the result that was observed last.
func (d *Diagnoser) Explain(result *probe.Result) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.diagnosis
	if found == (Diagnosis{}) {
		return
	}
	result.Diagnosis = &found.Diagnosis
	if found.Dead && d.config.FailOnDeadService {
		dead := *result.Fault
		dead.Kind = fault.ServiceFailed
		result.Fault = &dead
		// A run that answers may be the first after a repair.
		result.Stale = result.Answered() || time.Since(d.latest.ended) >= freshFor
	}
}

// Observe takes the result of an attempt that began at the given time.
func (d *Diagnoser) Observe(result *probe.Result, began time.Time) {
	troubled := d.record(result, began)
	if troubled && d.config.Once {
		d.finish(began)
	}
}

// record reports whether the result is one to diagnose.
func (d *Diagnoser) record(result *probe.Result, began time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attemptBegan = began
	d.attemptEnded = time.Now()
	if result.Restarts > d.restarts || fault.Has(result.Fault, fault.SocketRefused, fault.HungUp) {
		d.diedAt = time.Now()
	}
	d.restarts = result.Restarts
	symptom, troubled := symptomOf(result, time.Since(d.diedAt) < diagnoseEvery)
	var sockets []string
	if troubled {
		sockets = d.config.Suspects()
	}
	if sockets == nil {
		d.troubledSince = time.Time{}
		d.inspected = 0
		d.obstacle = ""
		d.forget()
		return false
	}
	if d.troubledSince.IsZero() || symptom != d.symptom || !slices.Equal(sockets, d.sockets) {
		d.symptom = symptom
		d.symptomSince = began
		d.sockets = sockets
		// In a crash loop the symptoms alternate. Otherwise a new one shows that the daemon has moved on.
		if !d.diagnosis.crashed || symptom > Restarting {
			d.forget()
		}
	}
	if d.troubledSince.IsZero() {
		d.troubledSince = began
	}
	// A pod that does not start keeps its attempt from ending, so the evidence is from during that attempt.
	if fault.Has(result.Fault, fault.PodStarting, fault.PodPulling) && d.latest != nil && !d.config.Once {
		d.judge()
	}
	d.schedule()
	return true
}

// forget drops a diagnosis that no longer applies, and brings the next inspection forward.
func (d *Diagnoser) forget() {
	d.diagnosis = Diagnosis{Diagnosis: probe.Diagnosis{NoSystemd: d.diagnosis.NoSystemd}}
	if d.latest != nil {
		d.notUntil = d.latest.began.Add(d.shortestPause())
	}
}

// judge reads the latest inspection in the light of the present symptom.
func (d *Diagnoser) judge() {
	isAboutUs := slices.ContainsFunc(d.latest.sockets, func(s string) bool { return slices.Contains(d.sockets, s) })
	if d.troubledSince.IsZero() || !isAboutUs {
		d.diagnosis = Diagnosis{}
		return
	}
	previous := d.diagnosis
	trouble := Trouble{Symptom: d.symptom, Lasted: time.Since(d.troubledSince), Age: time.Since(d.attemptBegan), LogFile: d.logFile}
	trouble.SymptomLasted = time.Since(d.symptomSince)
	trouble.SawRestart = d.restarts > 0
	found := trouble.Diagnose(d.latest.stdout)
	if d.config.LogFile == "" && found.logFile != "" {
		d.logFile = found.logFile
	}
	// One inspection of a loop rarely falls between two runs. Two show that it keeps dying.
	if found.looping && found.Unit == previous.Unit && found.Restarts >= previous.Restarts+2 {
		found.Dead = true
	}
	d.diagnosis = d.withObstacle(found)
	// A run that has only just begun has not disproved the crash before it, and may have emptied the log.
	flapping := d.symptom == Restarting || trouble.SymptomLasted < diagnoseEvery
	if previous.crashed && !found.crashed && (found.young || flapping && found.rank <= healthy) {
		d.diagnosis = previous
		d.diagnosis.Dead = false
	}
	select {
	case d.found <- struct{}{}:
	default:
	}
}

// withObstacle adds what a daemon was blocked on once it has given up, since its log often says only that it timed out.
func (d *Diagnoser) withObstacle(found Diagnosis) Diagnosis {
	switch {
	case found.blocked:
		d.obstacle = found.Cause
	case !found.crashed || found.Unit != "":
		d.obstacle = ""
	case d.obstacle != "":
		found.Cause += " (before it exited: " + d.obstacle + ")"
	}
	return found
}
