package promise

import (
	"regexp"
	"strings"
)

var (
	// advice is the hint of a change, or the fix of a failure.
	advice  = regexp.MustCompile(`(?m)(?:\bhint: |^fix: )(.*)`)
	drastic = regexp.MustCompile(`\b(p?kill|killall|rm|restart)\b`)

	// calledAbsent has the ways to say that a daemon is not there, by the name of its program.
	calledAbsent = map[string]*regexp.Regexp{
		"containerd": regexp.MustCompile(`\bcontainerd` + isAbsent),
		"dockerd":    regexp.MustCompile(`\b(dockerd|Docker)` + isAbsent),
		"podman":     regexp.MustCompile(`\b[Pp]odman` + isAbsent),
	}
	noneIsRunning = regexp.MustCompile(`(?i)\bno [^:;,]* is running`)
)

const isAbsent = `( \(pid \d+\))? (is not running|is not installed|has exited|exited|was killed|has died)`

// checkWhatWasPrinted checks the third property. The machine needs no help if the command has worked on it.
func (m *machine) checkWhatWasPrinted(t *trial) {
	output := t.wait.output()
	report := func(detail string) {
		if !t.broke(saysWhatIsTrue) {
			t.violations = append(t.violations, violation{property: saysWhatIsTrue, detail: detail})
		}
	}
	for _, match := range advice.FindAllStringSubmatch(output, -1) {
		hint := match[1]
		if t.succeeded() && drastic.MatchString(hint) && !m.answerCallsFor(hint) {
			report("the machine became ready by itself, but the advice was: " + hint)
		}
	}
	for _, d := range m.daemons {
		// What is said of containerd is not about its twin, which stands in for another runtime.
		if !d.hasRunSinceBoot() || d.socket == criDockerdSocket {
			continue
		}
		if claim := calledAbsent[d.name].FindString(output); claim != "" {
			report(d.name + " was running all along, but it said: " + claim)
		}
		for line := range strings.Lines(output) {
			isAboutItsSocket := strings.Contains(line, strings.TrimPrefix(d.socket, "/var"))
			if claim := noneIsRunning.FindString(line); claim != "" && isAboutItsSocket {
				report(d.name + " was running all along, but it said: " + claim)
			}
		}
	}
}

// answerCallsFor reports whether a hint is the fix for what a runtime has answered. Here that is only ever a lack of CRI.
func (m *machine) answerCallsFor(hint string) bool {
	lackedCRI := m.containerd.state == withoutCRI || m.containerd.state == repaired
	return lackedCRI && strings.Contains(hint, "disabled_plugins")
}
