package diagnose

import (
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// Symptom is what the probes have seen of a socket.
type Symptom int

// The symptoms.
const (
	Missing      Symptom = iota // there is no socket
	Refusing                    // nothing listens on it
	Silent                      // it accepts connections and leaves a request unanswered
	Restarting                  // it hangs up, or has just restarted
	Initializing                // it answers that it is not ready yet
	Failing                     // it answers with an error, or cannot start a pod
	Mismatch                    // it cannot start a pod, because it does not understand its shim
)

// Trouble is a failure that is to be explained.
type Trouble struct {
	Symptom Symptom
	// Lasted is how long it has been seen.
	Lasted time.Duration
	// Message is what the probe reports.
	Message string
	// LogFile is the one that the caller named.
	LogFile string
	// AwaitsNetwork says that the daemon itself is ready, so that the errors in its log are about other things.
	AwaitsNetwork bool

	depth int // how many dependencies have been followed
}

// accepts reports whether something takes connections on the socket.
func (t Trouble) accepts() bool { return t.Symptom != Missing && t.Symptom != Refusing }

// answers reports whether the daemon is past its start, and is not silent.
func (t Trouble) answers() bool {
	return t.Symptom == Restarting || t.Symptom == Failing || t.Symptom == Mismatch
}

// repeats reports whether a log line ends as the probe's message does, and so adds nothing.
func (t Trouble) repeats(line excerpt) bool {
	const enough = 24
	return strings.Contains(quote(t.Message)+t.Message, line.text[max(len(line.text)-enough, 0):])
}

// symptomOf reports false for a failure that is not the daemon's, such as a route that is down or a wrong protocol.
func (d *Diagnoser) symptomOf(result *probe.Result) (symptom Symptom, troubled bool) {
	if result.Fault == nil {
		return 0, false
	}
	justRestarted := time.Since(d.restartedAt) < diagnoseEvery
	switch kind := result.Fault.Kind; {
	case kind.Reason == fault.ReasonSocketMissing:
		return Missing, true
	case kind.Reason == fault.ReasonConnectionRefused:
		return Refusing, true
	case kind == fault.Silent:
		return Silent, true
	case kind == fault.HungUp:
		return Restarting, true
	case kind == fault.Unstable, kind == fault.Initializing && justRestarted:
		return Restarting, justRestarted
	case kind == fault.Initializing:
		return Initializing, true
	case kind == fault.PodStarting:
		return Failing, true
	case kind == fault.ShimMismatch:
		return Mismatch, true
	case kind.Reason == fault.ReasonNetworkNotReady:
		// Every new node is in this state for a while, so a single attempt is not worth a command.
		return Failing, !d.config.Once
	default:
		return Failing, slices.Contains(badAnswers, kind.Reason)
	}
}

var badAnswers = []fault.Reason{
	fault.ReasonServerError, fault.ReasonRuntimeNotReady, fault.ReasonCRIDisabled, fault.ReasonCRIPluginFailed,
	fault.ReasonSandboxImageUnavailable, fault.ReasonSandboxFailed,
}
