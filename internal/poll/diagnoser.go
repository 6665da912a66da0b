package poll

import (
	"context"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/diagnose"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/target"
)

const (
	// A runtime that is merely late costs no command.
	diagnoseAfter = 2 * time.Second
	// A node that had nothing to tell, such as one without systemd, is asked less often.
	diagnoseEvery, diagnoseRarely = 5 * time.Second, 30 * time.Second
	// diagnosisTimeout is the script's own limit, and time for a slow link.
	diagnosisTimeout = 8 * time.Second
)

// diagnoser asks a node why its daemon is not serving, in the background. It is for the loop's goroutine.
type diagnoser struct {
	target *target.Target
	node   node.Node
	// gathered delivers the evidence of the command that is running. It is nil when none is.
	gathered chan evidence
	cancel   context.CancelFunc
	notUntil time.Time

	// symptom is what the probes see. It counts only since troubledSince, which is zero when they see none.
	symptom       diagnose.Symptom
	sockets       []string
	troubledSince time.Time
	restarts      int
	restartedAt   time.Time

	evidence   evidence
	diagnosis  diagnose.Diagnosis
	receivedAt time.Time
}

// evidence is the output of one command.
type evidence struct {
	sockets []string
	stdout  string
}

func newDiagnoser(t *target.Target, n node.Node) *diagnoser { return &diagnoser{target: t, node: n} }

// enabled is false where no unit can be known to own the socket. Below an injected root, none of this machine's does.
func (d *diagnoser) enabled() bool {
	return d.node != nil && d.target.OS == "linux" && (!d.target.Local || discover.Root == "")
}

func (d *diagnoser) running() bool { return d.gathered != nil }

// observe takes the result of an attempt that began at the given time.
func (d *diagnoser) observe(result *probe.Result, began time.Time) {
	if result.Restarts > d.restarts {
		d.restarts, d.restartedAt = result.Restarts, time.Now()
	}
	symptom, troubled := d.symptomOf(result)
	sockets := d.target.Suspects()
	if !troubled || sockets == nil || !d.enabled() {
		d.troubledSince, d.diagnosis = time.Time{}, diagnose.Diagnosis{}
		return
	}
	// In a crash loop the symptoms take turns. Otherwise a new one shows that the unit has moved on.
	if (symptom != d.symptom || !slices.Equal(sockets, d.sockets)) && d.diagnosis.Restarts == 0 {
		d.diagnosis = diagnose.Diagnosis{}
	}
	if d.symptom, d.sockets = symptom, sockets; d.troubledSince.IsZero() {
		d.troubledSince = began
	}
}

func (d *diagnoser) symptomOf(result *probe.Result) (symptom diagnose.Symptom, troubled bool) {
	if result.Fault == nil {
		return 0, false
	}
	switch result.Fault.Kind {
	case fault.SocketMissing, fault.NoWellKnownSocket:
		return diagnose.Missing, true
	case fault.SocketRefused:
		return diagnose.Refusing, true
	case fault.Silent:
		return diagnose.Silent, true
	case fault.HungUp:
		return diagnose.Restarting, true
	case fault.Unstable, fault.Initializing:
		return diagnose.Restarting, time.Since(d.restartedAt) < diagnoseEvery
	default:
		return 0, false
	}
}

// dueIn is how long it is until the next command should start.
func (d *diagnoser) dueIn() time.Duration {
	if d.running() || d.troubledSince.IsZero() {
		return forever
	}
	return max(diagnoseAfter-time.Since(d.troubledSince), time.Until(d.notUntil))
}

func (d *diagnoser) startIfDue(ctx context.Context) {
	if d.dueIn() <= 0 {
		d.start(ctx, d.sockets)
	}
}

// startOnce is for a single attempt, which cannot wait for its own end to find out why it is silent.
func (d *diagnoser) startOnce(ctx context.Context) {
	if sockets := d.target.Suspects(); sockets != nil && d.notUntil.IsZero() {
		d.start(ctx, sockets)
	}
}

// finish diagnoses the result of a single attempt that began at the given time, within what is left of [OnceTimeout].
// Over ssh, where the login alone may take longer than that, the diagnosis has its own time.
func (d *diagnoser) finish(ctx context.Context, began time.Time) {
	if d.troubledSince.IsZero() {
		return
	}
	if d.startOnce(ctx); d.running() {
		if !d.target.Logins {
			deadline := time.AfterFunc(OnceTimeout-time.Since(began), d.cancel)
			defer deadline.Stop()
		}
		d.evidence = <-d.gathered
	}
	d.receive(d.evidence)
}

func (d *diagnoser) start(ctx context.Context, sockets []string) {
	ctx, d.cancel = context.WithTimeout(ctx, diagnosisTimeout)
	gathered := make(chan evidence, 1)
	d.gathered, d.notUntil = gathered, time.Now().Add(diagnoseEvery)
	go func() {
		var output node.Output
		if !d.target.Local || diagnose.MayTellHere() {
			output, _ = d.node.Run(ctx, diagnose.Command(sockets)...) // what is missing from the output is not known
		}
		gathered <- evidence{sockets, output.Stdout}
	}()
}

// receive judges the evidence by the present symptom.
func (d *diagnoser) receive(e evidence) {
	if d.running() {
		d.cancel()
	}
	d.gathered, d.evidence = nil, e
	if d.troubledSince.IsZero() || !slices.ContainsFunc(e.sockets, func(s string) bool { return slices.Contains(d.sockets, s) }) {
		return
	}
	previous := d.diagnosis
	d.diagnosis, d.receivedAt = diagnose.Diagnose(e.stdout, d.symptom), time.Now()
	// One look at a loop rarely falls between two runs. Two looks show that it keeps dying.
	if d.diagnosis.Looping && d.diagnosis.Unit == previous.Unit && d.diagnosis.Restarts >= previous.Restarts+2 {
		d.diagnosis.Dead = true
	}
	if d.diagnosis == (diagnose.Diagnosis{}) {
		d.notUntil = d.notUntil.Add(diagnoseRarely - diagnoseEvery)
	}
}

// isFresh reports whether the diagnosis is recent enough to give up on.
func (d *diagnoser) isFresh() bool { return time.Since(d.receivedAt) < 1500*time.Millisecond }

// stop ends the command that is running, if any.
func (d *diagnoser) stop() {
	if d.running() {
		d.cancel()
		<-d.gathered
		d.gathered = nil
	}
}
