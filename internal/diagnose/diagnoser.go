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
	// NodeName is the same in every call that reaches the node. If it is Unique to it, those calls share their looks.
	NodeName string
	Unique   bool
	// Suspects returns the sockets to ask about, or nil while the node is out of reach.
	Suspects func() []string
	// LogFile is where on the node the daemon's output goes, if the caller has said.
	LogFile string
	// Allowed, if set, is called before each look, which is put off if it returns false.
	Allowed func() bool

	// Once is for a single attempt, whose result waits for the diagnosis. OnceLimit, if not 0, bounds the two together.
	Once      bool
	OnceLimit time.Duration
	// TestPod says that the first attempt may last until the end of the wait, when it is too late to look.
	TestPod bool
	// FailOnDeadService turns a failed, masked or crash-looping unit into a permanent fault.
	FailOnDeadService bool
}

// Diagnoser asks a node why its daemon is not serving. It does so in a goroutine and on a schedule of its own.
type Diagnoser struct {
	config Config
	ctx    context.Context
	cancel context.CancelFunc
	found  chan struct{}
	looks  sync.WaitGroup

	mu      sync.Mutex
	timer   *time.Timer // nil until a look is first due
	looking bool
	shared  *sharedNode // nil until the first look

	// symptom is what the probes see. It counts only since troubledSince, which is zero when they see none.
	symptom        Symptom
	symptomSince   time.Time
	symptomChanges int // since troubledSince
	message        string
	awaitsNetwork  bool
	sockets        []string
	troubledSince  time.Time
	attemptEnded   time.Time
	restarts       int
	restartedAt    time.Time

	latest    *look // nil until one has ended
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
		d.lookIn(diagnoseAfter)
	} else if config.TestPod {
		d.lookIn(diagnoseEvery)
	}
	return d
}

// Close ends the look that is under way, and waits for it.
func (d *Diagnoser) Close() {
	d.mu.Lock()
	d.cancel()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.mu.Unlock()
	d.looks.Wait()
	if d.shared != nil {
		d.shared.leave()
	}
}

// Found delivers after each look.
func (d *Diagnoser) Found() <-chan struct{} { return d.found }

// Explain adds the diagnosis to the result that was observed last.
func (d *Diagnoser) Explain(result *probe.Result) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found := d.diagnosis
	if found == (Diagnosis{}) {
		return
	}
	result.Diagnosis = &probe.Diagnosis{
		Cause: found.Cause, Hint: found.Hint, ReadLog: found.ReadLog, NoSystemd: found.NoSystemd,
		Unit: found.Unit, State: found.State, Restarts: found.Restarts, LastError: found.LastError,
	}
	if found.Dead && d.config.FailOnDeadService {
		dead := *result.Fault
		dead.Kind = fault.ServiceFailed
		result.Fault = &dead
		result.Stale = time.Since(d.latest.ended) >= freshFor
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
	d.attemptEnded = time.Now()
	if result.Restarts > d.restarts {
		d.restarts = result.Restarts
		d.restartedAt = time.Now()
	}
	symptom, troubled := d.symptomOf(result)
	var sockets []string
	if troubled {
		sockets = d.config.Suspects()
	}
	if sockets == nil {
		d.troubledSince = time.Time{}
		d.symptomChanges = 0
		d.obstacle = ""
		d.forget()
		return false
	}
	if d.troubledSince.IsZero() || symptom != d.symptom || !slices.Equal(sockets, d.sockets) {
		d.symptom = symptom
		d.symptomSince = began
		d.sockets = sockets
		d.symptomChanges++
		// In a crash loop the symptoms take turns. Otherwise a new one shows that the daemon has moved on.
		inCrashLoop := d.diagnosis.Restarts > 0 || d.diagnosis.Crashed && d.symptomChanges > 2
		if !inCrashLoop {
			d.forget()
		}
	}
	// A daemon that answers is not dead, unless it has only just restarted once more.
	if result.Answered() && symptom != Restarting {
		d.diagnosis.Dead = false
	}
	d.message = result.Fault.Message
	d.awaitsNetwork = result.Fault.Kind.Reason == fault.ReasonNetworkNotReady
	if d.troubledSince.IsZero() {
		d.troubledSince = began
	}
	// A pod that does not start keeps its attempt from ending, so the evidence is from a look during that attempt.
	if fault.Has(result.Fault, fault.PodStarting, fault.PodPulling) && d.latest != nil && !d.config.Once {
		d.judge()
	}
	d.schedule()
	return true
}

// forget drops a diagnosis that no longer applies, and brings the next look forward.
func (d *Diagnoser) forget() {
	d.diagnosis = Diagnosis{NoSystemd: d.diagnosis.NoSystemd}
	if d.latest != nil {
		d.notUntil = d.latest.began.Add(diagnoseAfter)
	}
}

// judge reads the latest look in the light of the present symptom.
func (d *Diagnoser) judge() {
	isAboutUs := slices.ContainsFunc(d.latest.sockets, func(s string) bool { return slices.Contains(d.sockets, s) })
	if d.troubledSince.IsZero() || !isAboutUs {
		d.diagnosis = Diagnosis{}
		return
	}
	previous := d.diagnosis
	trouble := Trouble{Symptom: d.symptom, Lasted: time.Since(d.troubledSince), Message: d.message, LogFile: d.config.LogFile, AwaitsNetwork: d.awaitsNetwork}
	d.diagnosis = trouble.Diagnose(d.latest.stdout)
	if d.config.LogFile == "" && d.diagnosis.LogFile != "" {
		d.logFile = d.diagnosis.LogFile
	}
	d.recallObstacle()
	// One look at a loop rarely falls between two runs. Two looks show that it keeps dying.
	if d.diagnosis.Looping && d.diagnosis.Unit == previous.Unit && d.diagnosis.Restarts >= previous.Restarts+2 {
		d.diagnosis.Dead = true
	}
	if d.diagnosis.Cause == "" && d.diagnosis.Hint == "" && d.diagnosis.Restarts == 0 {
		d.notUntil = d.afterSilence()
	}
	select {
	case d.found <- struct{}{}:
	default:
	}
}

// recallObstacle keeps what a daemon was blocked on once it has given up, since its log often says only that it timed out.
// The hint of that time is dropped: the processes that it names may have gone.
func (d *Diagnoser) recallObstacle() {
	switch {
	case d.diagnosis.Blocked:
		d.obstacle = d.diagnosis.Cause
	case !d.diagnosis.Crashed:
		d.obstacle = ""
	case d.obstacle != "":
		d.diagnosis.Cause += " (before it exited: " + d.obstacle + ")"
	}
}
