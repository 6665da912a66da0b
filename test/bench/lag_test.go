package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
	"github.com/runtimewait/runtimewait/test/lab"
)

var random = rand.New(rand.NewPCG(1, 2))

func between(least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// begin starts a wait, and returns a function that gives the moment at which it ended.
func begin(b *testing.B, wait waitFunc, endpoint string) (ended func() time.Time) {
	ctx := lab.Context(b)
	moment := make(chan time.Time, 1)
	go func() {
		err := wait(ctx, endpoint)
		now := time.Now()
		if err != nil {
			b.Error(err)
		}
		moment <- now
	}()
	return func() time.Time { return <-moment }
}

// lagBehind starts the daemon, and returns how long after the spinning probe a wait ended.
func lagBehind(b *testing.B, spinner waitFunc, d *lab.Daemon, waitEnded func() time.Time) time.Duration {
	spinnerEnded := begin(b, spinner, d.Endpoint())
	d.Launch()
	defer os.Remove(d.Socket)
	defer d.Stop(syscall.SIGTERM)
	return waitEnded().Sub(spinnerEnded())
}

type contender struct {
	name string
	wait waitFunc
	ours bool
	lags samples
}

// race gives each start to one contender, so that none takes the processor from another.
func race(title string, rounds int, contenders []*contender, lag func(waitFunc) time.Duration) {
	for round := range rounds {
		for _, c := range contenders {
			if c.ours || round%5 == 0 {
				c.lags = append(c.lags, lag(c.wait))
			}
		}
	}
	lagHeading(title)
	for _, c := range contenders {
		lagRow(c.name, c.lags)
	}
}

func raceOn(b *testing.B, d *lab.Daemon, spinner waitFunc, title string, rounds int, contenders []*contender) {
	race(title, rounds, contenders, func(wait waitFunc) time.Duration {
		ended := begin(b, wait, d.Endpoint())
		time.Sleep(between(100*time.Millisecond, 1100*time.Millisecond))
		return lagBehind(b, spinner, d, ended)
	})
}

func BenchmarkContainerd(b *testing.B) {
	contenders := []*contender{
		{name: "this library", wait: library, ours: true},
		{name: "this command", wait: command, ours: true},
		{name: "containerd's `IsServing`", wait: isServing},
		{name: "gRPC's `WaitForReady`", wait: waitForReady},
		{name: "backoff's defaults", wait: backoffDefaults},
		{name: "`crictl ps` every 500 ms", wait: every500ms(crictl("--max-retries=0", "ps"))},
		{name: "`crictl --max-retries=-1 version`", wait: crictl("--max-retries=-1", "version")},
		{name: "wait4x", wait: wait4x},
	}
	raceOn(b, lab.Containerd(b, lab.Containerd2, ""), spinOnCRI, "Lag, containerd 2.4", *starts, contenders)
	if *chartPath != "" {
		lab.WriteFile(b, *chartPath, chart(contenders))
	}
}

func BenchmarkOtherDaemons(b *testing.B) {
	rounds := max(*starts/2, 1)
	raceOn(b, lab.Containerd(b, lab.Containerd1, ""), spinOnCRI, "Lag, containerd 1.6", rounds, []*contender{{name: "this library", wait: library, ours: true}})
	raceOn(b, lab.Dockerd(b), spinOnDocker, "Lag, dockerd 20.10", rounds, []*contender{{name: "this library", wait: library, ours: true}})
}

func BenchmarkLongWaits(b *testing.B) {
	var daemons []*lab.Daemon
	var ends []func() time.Time
	for range max(*starts/5, 1) {
		d := lab.Containerd(b, lab.Containerd2, "")
		daemons = append(daemons, d)
		ends = append(ends, begin(b, library, d.Endpoint()))
	}
	// Waits for an absent socket are nearly idle, so other things are measured meanwhile.
	waited := time.After(30 * time.Second)
	// This comes first, since the diagnosis reads every socket of the serving process, and a daemon has few.
	bare := startBareLoop(b, initializing(b, 10*time.Second))
	cmd := exec.Command("runtimewait", initializing(b, 10*time.Second))
	began := time.Now()
	lab.Must(b, cmd.Run())
	share := processorTime(cmd).Seconds() / time.Since(began).Seconds()
	bareShare := bare()
	adapting := lagBehindInitializing(b, library)
	fixed := lagBehindInitializing(b, func(ctx context.Context, endpoint string) error {
		return readiness.WaitForRuntime(ctx, endpoint, readiness.WithBackoff(time.Millisecond, 250*time.Millisecond))
	})
	<-waited

	var lags samples
	for i, d := range daemons {
		time.Sleep(between(100*time.Millisecond, 400*time.Millisecond))
		lags = append(lags, lagBehind(b, spinOnCRI, d, ends[i]))
	}
	lagHeading("Lag of this library")
	lagRow("after waiting 30 s for containerd 2.4", lags)
	lagRow(`behind 10 s of "not initialized yet" (simulated)`, adapting)
	lagRow("the same, with a plain backoff of up to 250 ms", fixed)
	heading(`Waiting through 10 s of "not initialized yet"`, "Of a core")
	fmt.Printf("| this command | %.2f%% |\n| the three bare calls every %v, without the program's start | %.2f%% |\n", 100*share, bareInterval, 100*bareShare)
}

// initializing simulates a containerd, since no real one can be made to initialize for so long.
func initializing(b *testing.B, period time.Duration) string {
	return readinesstest.Start(b, readiness.Containerd, readinesstest.Behavior{InitFor: period}).Endpoint()
}

func lagBehindInitializing(b *testing.B, wait waitFunc) (lags samples) {
	var readyAt []time.Time
	var ends []func() time.Time
	for range *starts {
		period := between(10*time.Second, 11*time.Second)
		readyAt = append(readyAt, time.Now().Add(period))
		ends = append(ends, begin(b, wait, initializing(b, period)))
	}
	for i, ended := range ends {
		lags = append(lags, ended().Sub(readyAt[i]))
	}
	return lags
}
