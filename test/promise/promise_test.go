// Package promise tests the built command on generated machines and command lines, with the real next command as the judge:
//
//  1. If we run the command, it does not fail for want of its runtime.
//  2. If the command alone works for good from a few seconds before the deadline, we run it.
//  3. On a machine that becomes ready by itself, nothing advises a kill, an rm or a restart unless the runtime's own
//     answer called for it. No live daemon is called absent.
package promise

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/runtimewait/runtimewait/test/lab"
)

var (
	seed        = flag.Uint64("seed", 1, "the seed of the machines and command lines")
	machines    = flag.Int("machines", 0, "how many machines to generate (default 70, or 11 with -short)")
	onlyMachine = flag.Int("machine", -1, "judge only the machine with this number")
	onlyCommand = flag.Int("command", -1, "judge only the command line with this number")
	binary      = flag.String("binary", "", "judge this runtimewait, and not the working tree's")
	// A machine's waits take about half a core. With no core to spare, they starve the changes that they wait for.
	atOnce = flag.Int("at-once", min(3*runtime.NumCPU()/2, 8), "how many machines run at once")
)

const (
	commandsPerMachine = 30
	// repeats is how often a violation that a stall could explain has to happen again.
	repeats = 2
)

func TestMain(m *testing.M) { lab.Suite{Prepare: useOtherBinary}.Main(m) }

func useOtherBinary(shared string) error {
	if *binary == "" {
		return nil
	}
	program, err := os.ReadFile(*binary)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(shared, "bin/runtimewait"), program, 0o755)
}

func plans() []plan {
	if *onlyMachine >= 0 {
		p := newPlan(*seed, *onlyMachine)
		if *onlyCommand >= 0 {
			p.commands = p.commands[*onlyCommand:][:1]
		}
		return []plan{p}
	}
	count := 70
	if testing.Short() {
		count = 11
	}
	var plans []plan
	for number := range cmp.Or(*machines, count) {
		plans = append(plans, newPlan(*seed, number))
	}
	return plans
}

func TestPromise(t *testing.T) {
	engine := setUpWorkstation(t)
	plans := plans()
	results := make([][]outcome, len(plans))
	slots := make(chan struct{}, *atOnce)
	var group sync.WaitGroup
	for i, p := range plans {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			results[i] = play(t, engine, p)
		})
	}
	group.Wait()

	total := newTally()
	for i, p := range plans {
		confirm(t, engine, p, results[i])
		total.add(results[i])
		report(t, p, results[i])
	}
	fmt.Printf("seed %d, %d machines: %v\n", *seed, len(plans), total)
	if *onlyMachine < 0 && *machines == 0 {
		total.checkCoverage(t)
	}
}

// outcome is what is left of a trial when its machine has gone.
type outcome struct {
	commandLine
	succeeded  bool
	output     string
	violations []violation
	repeated   bool
}

// play boots a machine, judges its command lines, and removes it.
func play(t *testing.T, engine *lab.Daemon, p plan) []outcome {
	var outcomes []outcome
	t.Run(p.name(), func(t *testing.T) {
		for _, trial := range boot(t, engine, p).judge(p.commands) {
			outcomes = append(outcomes, outcome{commandLine: trial.commandLine, succeeded: trial.succeeded(), output: trial.wait.output(), violations: trial.violations})
			if *onlyCommand >= 0 {
				t.Logf("%v%v\n%s", p, trial.commandLine, trial.wait.output())
			}
		}
	})
	return outcomes
}

func (o outcome) isInDoubt() bool {
	return len(o.violations) > 0 && !slices.ContainsFunc(o.violations, func(v violation) bool { return v.doubt == "" })
}

func (o outcome) isBroken() bool { return len(o.violations) > 0 && !o.isInDoubt() }

// confirm plays a machine again if a stall could explain a violation, now that no other machine runs.
// All of its command lines take part, since the cause may lie in what they do to each other.
func confirm(t *testing.T, engine *lab.Daemon, p plan, outcomes []outcome) {
	for range repeats {
		if !slices.ContainsFunc(outcomes, outcome.isInDoubt) {
			return
		}
		for i, again := range play(t, engine, p) {
			earlier := outcomes[i]
			if earlier.isInDoubt() {
				fmt.Printf("repeated machine %d, command %d: it %s, but %s\n", p.number, earlier.number, earlier.violations[0].property, earlier.violations[0].doubt)
				if testing.Verbose() {
					fmt.Printf("%v\n%s", earlier.commandLine, quoted(earlier.output))
				}
			}
			if earlier.isInDoubt() || again.isBroken() {
				again.repeated = true
				outcomes[i] = again
			}
		}
	}
}
