package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/testutil/bare"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
	"github.com/runtimewait/runtimewait/test/lab"
)

// inTurns times each of the functions, taking turns so that both meet the same noise.
func inTurns(b *testing.B, count int, endpoint string, asks ...waitFunc) []samples {
	times := make([]samples, len(asks))
	for range count {
		for i, ask := range asks {
			began := time.Now()
			lab.Must(b, ask(b.Context(), endpoint))
			times[i] = append(times[i], time.Since(began))
		}
	}
	return times
}

// metered runs argv under GNU time. A child of this process would start with this process's peak memory.
func metered(b *testing.B, argv ...string) (cmd *exec.Cmd, peakMiB func() float64) {
	report := lab.Dir(b) + "/peak"
	return exec.Command("time", append([]string{"-o", report, "-f", "%M"}, argv...)...), func() float64 {
		var kib float64
		_, err := fmt.Sscan(lab.Run(b, "tail", "-n1", report), &kib)
		lab.Must(b, err)
		return kib / 1024
	}
}

func processorTime(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func BenchmarkReadyRuntime(b *testing.B) {
	d := lab.Containerd(b, lab.Containerd2, "").Start()
	check := func(ctx context.Context, endpoint string) error {
		_, err := readiness.Check(ctx, endpoint)
		return err
	}
	heading("On a ready containerd", "Median", "Peak memory")
	times := inTurns(b, 20**starts, d.Endpoint(), check, bare.Probe)
	fmt.Printf("| `Check` | %.2f ms | |\n| a bare dial and the three calls | %.2f ms | |\n", times[0].percentile(50), times[1].percentile(50))

	times = inTurns(b, *starts, d.Endpoint(), command, crictl("version"))
	for i, argv := range [][]string{{"runtimewait", d.Endpoint()}, d.Crictl("version")} {
		cmd, peakMiB := metered(b, argv...)
		lab.Must(b, cmd.Run())
		fmt.Printf("| %s | %.1f ms | %.1f MiB |\n", []string{"this command", "`crictl version`"}[i], times[i].percentile(50), peakMiB())
	}
}

func BenchmarkAbsentSocket(b *testing.B) {
	const period = 30 * time.Second
	rows := []*struct {
		name, endpoint string
		cmd            *exec.Cmd
		output         bytes.Buffer
	}{
		{name: "an absent socket", endpoint: "/run/absent/x.sock"},
		{name: "`auto`, with no runtime", endpoint: "auto"},
	}
	for _, row := range rows {
		row.cmd = exec.Command("runtimewait", "--json", "--timeout", period.String(), row.endpoint)
		row.cmd.Stdout = &row.output
		lab.Must(b, row.cmd.Start())
	}
	heading("The command, waiting 30 s for", "Of a core", "Attempts a second")
	for _, row := range rows {
		_ = row.cmd.Wait() // it times out
		var result struct{ Runtimes []struct{ Attempts float64 } }
		lab.Must(b, json.Unmarshal(row.output.Bytes(), &result))
		share := processorTime(row.cmd).Seconds() / period.Seconds()
		fmt.Printf("| %s | %.2f%% | %.1f |\n", row.name, 100*share, result.Runtimes[0].Attempts/period.Seconds())
	}
}

func BenchmarkManySockets(b *testing.B) {
	heading("The command, waiting for", "After the last", "Processor time", "Peak memory", "inotify instances")
	for _, c := range []struct {
		count   int
		inotify bool
	}{{100, true}, {1000, true}, {1000, false}} {
		dir := lab.Dir(b)
		argv := []string{"runtimewait", "--quiet"}
		name := fmt.Sprint(c.count, " late sockets")
		for i := range c.count {
			argv = append(argv, fmt.Sprintf("%s/%d/x.sock", dir, i))
		}
		paths := argv[2:]
		if !c.inotify {
			argv = lab.WithoutInotify(argv...)
			name += ", with no inotify to be had"
		}
		cmd, peakMiB := metered(b, argv...)
		cmd.Stderr = os.Stderr
		lab.Must(b, cmd.Start())
		time.Sleep(time.Second)
		var child int
		_, err := fmt.Sscan(strings.TrimSpace(lab.Run(b, "pgrep", "--parent", fmt.Sprint(cmd.Process.Pid))), &child)
		lab.Must(b, err)
		instances := lab.InotifyInstances(child)

		for _, path := range paths {
			readinesstest.Start(b, readiness.Containerd, readinesstest.Behavior{Path: path})
		}
		last := time.Now()
		lab.Must(b, cmd.Wait())
		fmt.Printf("| %s | %d ms | %d ms | %.0f MiB | %d |\n", name, time.Since(last).Milliseconds(), processorTime(cmd).Milliseconds(), peakMiB(), instances)
	}
}
