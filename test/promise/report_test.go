package promise

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// report fails the test for each broken promise, with a way to repeat it.
func report(t *testing.T, p plan, outcomes []outcome) {
	var text strings.Builder
	for _, o := range outcomes {
		if len(o.violations) == 0 {
			continue
		}
		fmt.Fprintf(&text, "\n%v\n", o.commandLine)
		for _, v := range o.violations {
			fmt.Fprintf(&text, "BROKEN: it %s: %s\n", v.property, v.detail)
		}
		fmt.Fprintf(&text, "repeat: go test -C test/promise -v -seed=%d -machine=%d -command=%d\n", *seed, p.number, o.number)
		text.WriteString(quoted(o.output))
	}
	if text.Len() > 0 {
		t.Errorf("machine %d of seed %d\n%v%s", p.number, *seed, p, &text)
	}
}

func quoted(output string) string {
	var text strings.Builder
	for line := range strings.Lines(output) {
		fmt.Fprintf(&text, "| %.500s\n", strings.TrimSpace(line))
	}
	return text.String()
}

// tally counts the outcomes of a run.
type tally struct {
	combinations, succeeded, repeated, failed, withAdvice int
	broken                                                map[property]int
	// worked has each program, route, caller and wrapper with which a wait ran a command that succeeded.
	worked map[string]bool
}

func newTally() *tally { return &tally{broken: map[property]int{}, worked: map[string]bool{}} }

func (t *tally) add(outcomes []outcome) {
	for _, o := range outcomes {
		t.combinations++
		if o.repeated {
			t.repeated++
		}
		if advice.MatchString(o.output) {
			t.withAdvice++
		}
		if len(o.violations) > 0 {
			t.failed++
		}
		for _, v := range o.violations {
			t.broken[v.property]++
		}
		if !o.succeeded {
			continue
		}
		t.succeeded++
		t.worked[string(o.route)] = true
		t.worked[string(o.caller)] = true
		for _, word := range o.argv {
			t.worked[filepath.Base(word)] = true
		}
	}
}

func (t *tally) String() string {
	summary := fmt.Sprintf("%d combinations; the command was run and worked in %d; %d were repeated to rule out a stall; %d broke the promise",
		t.combinations, t.succeeded, t.repeated, t.failed)
	for _, p := range []property{runsOnlyWhenReady, runsWhenReady, saysWhatIsTrue} {
		if t.broken[p] > 0 {
			summary += fmt.Sprintf("\n  %d %s", t.broken[p], p)
		}
	}
	return summary
}

// checkCoverage keeps the test from passing because something never works in the lab, or because hints are not recognized.
func (t *tally) checkCoverage(test *testing.T) {
	wanted := slices.Concat(wrappers, []string{string(root), string(member)})
	for _, p := range programs {
		wanted = append(wanted, p.name)
	}
	for _, r := range routes {
		wanted = append(wanted, string(r))
	}
	for _, name := range wanted {
		if !t.worked[name] {
			test.Errorf("no command ever worked with %s", name)
		}
	}
	if t.withAdvice == 0 {
		test.Error("no hint or fix was found in any output")
	}
}
