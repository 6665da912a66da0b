package promise

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

// The waits have a deadline that never comes. The machine holds still until they have had their chance, and a signal ends
// those that are left. Their chance is counted in rounds, each a second and a run of the command alone, so it grows
// with the machine's load.
const (
	// fewSeconds is the rounds within which a command that works has to be run.
	fewSeconds = 4
	// never is the rounds after which no stall explains why it was not.
	never = 12
	// settling is long enough for a wait to be wrong about a change, even one that first wants a second of stability.
	settling = 1500 * time.Millisecond
	// hung is when a command alone is taken to be blocked, as by a dockerd that listens and is still starting.
	hung = 4 * time.Second
)

// property is a part of the promise.
type property string

const (
	runsOnlyWhenReady property = "ran a command that then failed"
	runsWhenReady     property = "did not run a command that works"
	saysWhatIsTrue    property = "said something false or harmful"
)

// violation is a broken promise, unless a stall can explain it.
type violation struct {
	property property
	detail   string
	// doubt says how a stall could explain it. It then counts only if it happens again with nothing else running.
	doubt string
}

// trial is one command line's wait.
type trial struct {
	commandLine
	wait *process
	// undecided is set if the command alone once timed out, so the machine may have changed under a command that worked.
	undecided  bool
	violations []violation
}

// beforeCommand has the programs that a wait's process is, one after the other, before it is the command.
var beforeCommand = []string{programName(os.Getpid()), "nsenter", "setpriv", "runtimewait"}

// ran reports whether the wait has replaced itself with the command.
func (t *trial) ran() bool { return !slices.Contains(beforeCommand, t.wait.name()) }

func (t *trial) succeeded() bool {
	return t.wait.hasEnded() && t.ran() && hadItsRuntime(t.wait.output(), t.wait.code)
}

func (t *trial) broke(p property) bool {
	return slices.ContainsFunc(t.violations, func(v violation) bool { return v.property == p })
}

// judge runs the command lines together, through all of the machine's changes.
func (m *machine) judge(commands []commandLine) []*trial {
	var trials []*trial
	for _, c := range commands {
		argv := slices.Concat(words("runtimewait --verbose --timeout 1h"), c.waitArgs, words("--"), c.argv)
		trials = append(trials, &trial{commandLine: c, wait: m.start(c, argv)})
	}
	awaitFirstLines(trials)
	m.holdStill(trials, m.delay)
	for _, change := range m.changes() {
		change()
		m.holdStill(trials, settling)
	}
	for _, t := range trials {
		m.finish(t)
	}
	for _, t := range trials {
		m.checkWhatWasPrinted(t)
	}
	return trials
}

// awaitFirstLines returns once every wait has seen the machine as it began.
func awaitFirstLines(trials []*trial) {
	deadline := time.Now().Add(20 * time.Second)
	for _, t := range trials {
		for t.wait.output() == "" && !t.wait.hasEnded() && time.Now().Before(deadline) {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// holdStill checks that each command that works on the machine as it is now gets run, and returns once those have ended.
func (m *machine) holdStill(trials []*trial, atLeast time.Duration) {
	end := time.Now().Add(atLeast)
	// Most waits that will end do so now, which saves running their commands alone.
	time.Sleep(min(atLeast, settling))
	due := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t.broke(runsWhenReady) })
	for round := 0; len(due) > 0; round++ {
		due = m.workAlone(slices.DeleteFunc(due, func(t *trial) bool { return t.wait.hasEnded() && t.ran() }))
		if len(due) > 0 {
			time.Sleep(time.Second)
		}
		due = slices.DeleteFunc(due, func(t *trial) bool { return m.isSettled(t, round+1) })
	}
	time.Sleep(time.Until(end))
}

// isSettled judges a wait whose command has worked alone for some rounds, and reports whether there is no more to see.
func (m *machine) isSettled(t *trial, rounds int) bool {
	hasEnded := t.wait.hasEnded()
	switch {
	case t.ran():
		t.wait.endsBy(time.Now().Add(lab.Patience))
		if rounds > fewSeconds {
			t.violations = append(t.violations, violation{runsWhenReady, fmt.Sprintf("it was run only after it had worked %d times, a second apart", rounds), "the wait may have stalled"})
		}
	case onlySudoMayOpen(m.plan, t.commandLine) && (hasEnded || rounds >= 2):
	case hasEnded:
		t.violations = append(t.violations, violation{runsWhenReady, fmt.Sprint("the wait gave up, with exit code ", t.wait.code), ""})
	case rounds == never:
		t.violations = append(t.violations, violation{runsWhenReady, fmt.Sprintf("the wait went on while it worked %d times, a second apart", rounds), ""})
	default:
		return false
	}
	return true
}

// timedOut is how the programs say that a runtime was too slow for them. kubeadm and crictl allow it 2 s.
var timedOut = regexp.MustCompile(`(?i)deadline ?exceeded`)

// workAlone runs the commands with no wait, and returns the trials of those that had their runtime.
func (m *machine) workAlone(trials []*trial) []*trial {
	var runs []*process
	for _, t := range trials {
		runs = append(runs, m.start(t.commandLine, t.argv))
	}
	patience := lab.Patience
	if m.dockerdIsSilent() {
		patience = hung
	}
	deadline := time.Now().Add(patience)
	var working []*trial
	for i, t := range trials {
		run := runs[i]
		switch {
		case !run.endsBy(deadline):
			run.stop(syscall.SIGKILL)
			t.undecided = true
		case hadItsRuntime(run.output(), run.code):
			working = append(working, t)
		case timedOut.MatchString(run.output()):
			t.undecided = true
		}
	}
	return working
}

// finish ends a wait that is left, or judges the command that it ran.
func (m *machine) finish(t *trial) {
	if t.ran() {
		t.wait.endsBy(time.Now().Add(lab.Patience))
	}
	t.wait.stop(syscall.SIGTERM)
	if t.ran() && !t.succeeded() {
		t.violations = append(t.violations, violation{runsOnlyWhenReady, fmt.Sprint("its exit code was ", t.wait.code), m.doubtAboutFailure(t)})
	}
}

// doubtAboutFailure says how a stall could have made a command fail after a wait that was right.
func (m *machine) doubtAboutFailure(t *trial) string {
	output := t.wait.output()
	if timedOut.MatchString(output) {
		return "the command's own time limit ran out"
	}
	if t.undecided {
		return "the machine may have changed while the command ran"
	}
	for _, d := range m.daemons {
		if d.longestBeforeCrash >= time.Second {
			return fmt.Sprintf("%s may have served for %v before a crash", d.name, d.longestBeforeCrash)
		}
		if d.longestBeforeCrash > 0 && !strings.Contains(output, "ConnectionRefused") {
			return "the wait may not have seen the dead " + d.name
		}
	}
	return ""
}
