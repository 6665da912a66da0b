package bench

import (
	"bytes"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/test/lab"
)

var rounds = flag.Int("rounds", 3, "how often each program runs on 10,000 sockets; on fewer sockets it runs more often")

// cost is what one run of a program took.
type cost struct{ lagMs, processorMs, peakMiB float64 }

// BenchmarkCompare runs the working tree's command beside the floor, and beside that of each commit in -commits.
func BenchmarkCompare(b *testing.B) {
	commands := commandBuilds("--quiet", "--timeout", "2m")
	heading("Sockets", "Program", "Runs", "Lag", "Processor time", "Peak memory")
	for _, size := range []struct {
		sockets int
		// A short run is noisier, so it is repeated more.
		readyRounds, lateRounds int
		lateBy                  time.Duration
	}{
		{1, 50 * *rounds, 15 * *rounds, 50 * time.Millisecond},
		{1000, 3 * *rounds, 2 * *rounds, 500 * time.Millisecond},
		{10_000, *rounds, *rounds, time.Second},
	} {
		f := startFleet(b, size.sockets)
		costOf(b, floor, f, 0) // a server's first answer is slower
		compare(fmt.Sprint(size.sockets, " ready"), size.readyRounds, append(slices.Clone(commands), floor), func(program build) cost {
			return costOf(b, program, f, 0)
		})
		compare(fmt.Sprint(size.sockets, " late"), size.lateRounds, commands, func(program build) cost {
			return costOf(b, program, f, size.lateBy)
		})
	}
}

// costOf runs a program on sockets that appear lateBy after its start. The lag is from their appearance to its exit.
func costOf(b *testing.B, program build, f fleet, lateBy time.Duration) cost {
	cmd, peakMiB := metered(b, slices.Concat(program.argv, f.sockets)...)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints

	var readyAt time.Time
	if lateBy == 0 {
		readyAt = time.Now()
		lab.Must(b, cmd.Start())
	} else {
		reveal := f.hide(b)
		lab.Must(b, cmd.Start())
		time.Sleep(lateBy)
		readyAt = time.Now()
		reveal()
	}
	if err := cmd.Wait(); err != nil {
		b.Fatalf("%s: %v: %.500s", program.name, err, &complaints)
	}
	lag := time.Since(readyAt)
	return cost{lagMs: milliseconds(lag), processorMs: milliseconds(processorTime(cmd)), peakMiB: peakMiB()}
}

// compare prints each program's medians. After every other program's figure comes the first's divided by it.
func compare(scenario string, rounds int, programs []build, run func(build) cost) {
	costs := make([][]cost, len(programs))
	for round := range rounds {
		for turn := range programs {
			// The order rotates, so that no program always follows the same one.
			i := (round + turn) % len(programs)
			costs[i] = append(costs[i], run(programs[i]))
		}
	}
	first := medianCost(costs[0])
	for i, program := range programs {
		ratio := func(firsts, own float64) string {
			if i == 0 {
				return ""
			}
			return fmt.Sprintf(" (%.2f)", firsts/own)
		}
		c := medianCost(costs[i])
		fmt.Printf("| %s | %s | %d | %.1f ms%s | %.1f ms%s | %.1f MiB%s |\n", scenario, program.name, rounds,
			c.lagMs, ratio(first.lagMs, c.lagMs),
			c.processorMs, ratio(first.processorMs, c.processorMs),
			c.peakMiB, ratio(first.peakMiB, c.peakMiB))
	}
}

func medianCost(costs []cost) cost {
	var lags, processorTimes, peaks []float64
	for _, c := range costs {
		lags = append(lags, c.lagMs)
		processorTimes = append(processorTimes, c.processorMs)
		peaks = append(peaks, c.peakMiB)
	}
	return cost{lagMs: median(lags), processorMs: median(processorTimes), peakMiB: median(peaks)}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
