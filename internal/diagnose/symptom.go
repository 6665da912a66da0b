package diagnose

import (
	"cmp"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// Symptom is what the probes have seen of a socket.
type Symptom int

// The symptoms. From Initializing on, the daemon answers.
const (
	Missing      Symptom = iota // there is no socket
	Refusing                    // nothing listens on it
	Silent                      // it accepts connections and answers nothing
	Restarting                  // it hangs up, or has only just come back
	unprobed                    // it belongs to a dependency, and something listens on it
	Initializing                // it says that it is not ready yet
	PartlySilent                // it answers some requests and not others
	Failing                     // its answer is an error that only its log explains
	Explained                   // its answer is an error that has a known fix
)

// Trouble is a failure that is to be explained.
type Trouble struct {
	Symptom Symptom
	// Lasted is how long it has been seen, and Age is how long ago the latest attempt began.
	Lasted, Age time.Duration
	// SymptomLasted is how long it has had its present symptom.
	SymptomLasted time.Duration
	// LogFile is the one that the caller named, or that the daemon was last seen to write to.
	LogFile string
	// SawRestart is set if the daemon has restarted during the wait.
	SawRestart bool

	depth int // how many dependencies have been followed
}

// accepts reports whether something takes connections on the socket.
func (t Trouble) accepts() bool { return t.Symptom >= Silent }

// answers reports whether the daemon has given an answer, to which a diagnosis may only add.
func (t Trouble) answers() bool { return t.Symptom >= Initializing }

// symptomOf reports false for a failure that is not the daemon's, such as a route that is down or a late CNI plugin.
// justDied says that the daemon was seen to die or restart a moment ago.
func symptomOf(result *probe.Result, justDied bool) (symptom Symptom, troubled bool) {
	if result.Fault == nil || result.Fault.Kind == fault.SettingMissing {
		return 0, false
	}
	kind := result.Fault.Kind
	switch {
	case kind.Reason == fault.ReasonSocketMissing:
		return Missing, true
	case kind.Reason == fault.ReasonConnectionRefused:
		return Refusing, true
	case kind == fault.HungUp, justDied && fault.Has(result.Fault, fault.Unstable, fault.Initializing, fault.ServerError):
		return Restarting, true
	case kind == fault.Silent && result.Answered():
		return PartlySilent, true
	case kind == fault.Silent:
		return Silent, true
	case kind == fault.Initializing:
		return Initializing, true
	case kind == fault.PodStarting, kind == fault.TooSlowForKubeadm:
		return Failing, true
	}
	switch kind.Reason {
	case fault.ReasonServerError, fault.ReasonRuntimeNotReady, fault.ReasonCRIDisabled, fault.ReasonCRIPluginFailed,
		fault.ReasonSandboxImageUnavailable, fault.ReasonSandboxFailed:
		if strings.Contains(cmp.Or(result.Fault.Hint, kind.Hint), "{log}") {
			return Failing, true
		}
		return Explained, true
	}
	return 0, false
}
