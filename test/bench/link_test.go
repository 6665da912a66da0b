package bench

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// BenchmarkSlowAndHung measures two things at once, since both mostly sleep.
func BenchmarkSlowAndHung(b *testing.B) {
	lab.StartSSHD(b)
	engine := lab.StartEngine(b)
	node := bootedNode(b, engine)
	socket := lab.Containerd(b, lab.Containerd2, "").Start().Socket
	printHung := resumeAmongHungSockets(b)

	heading("On a slow link", "Round trip", "Median", "Times `ssh HOST true`")
	for _, roundTrip := range []time.Duration{300 * time.Millisecond, time.Second} {
		host := "ssh://" + lab.NewLink(b, roundTrip).Address
		names := []string{"`ssh HOST true`", "this command, `ssh://`", "the same with `--once`", "`container://` on an ssh engine"}
		medians := medianTimes(b,
			[]string{"ssh", host, "true"},
			[]string{"runtimewait", host + socket},
			[]string{"runtimewait", "--once", host + socket},
			[]string{"env", "DOCKER_HOST=" + host + engine.Socket, "runtimewait", node.Endpoint()})
		for i, ms := range medians {
			fmt.Printf("| %s | %v | %.2f s | %.2f |\n", names[i], roundTrip, ms/1000, ms/medians[0])
		}
	}
	printHung()
}

// medianTimes runs each program three times. They overlap, but start apart so that they do not share a core.
func medianTimes(b *testing.B, programs ...[]string) []float64 {
	times := make([]samples, len(programs))
	var group sync.WaitGroup
	for i, argv := range programs {
		times[i] = make(samples, 3)
		for run := range times[i] {
			group.Go(func() {
				began := time.Now()
				if output, err := exec.CommandContext(b.Context(), argv[0], argv[1:]...).CombinedOutput(); err != nil {
					b.Errorf("%q: %v: %s", argv, err, output)
				}
				times[i][run] = time.Since(began)
			})
			time.Sleep(700 * time.Millisecond)
		}
	}
	group.Wait()
	medians := make([]float64, len(times))
	for i, s := range times {
		medians[i] = s.percentile(50)
	}
	return medians
}

// resumeAmongHungSockets lets ten stopped daemons go on, one every 5 s, during one wait for them and 200 hung sockets.
func resumeAmongHungSockets(b *testing.B) (report func()) {
	var daemons []*lab.Daemon
	var alone []func() time.Time
	endpoints := lab.HungSockets(b, 200)
	seenAt := map[string]time.Time{}
	for range 10 {
		d := lab.Containerd(b, lab.Containerd2, "").Start()
		d.Pause()
		daemons = append(daemons, d)
		endpoints = append(endpoints, d.Endpoint())
	}
	resumedAt := make([]time.Time, len(daemons))
	for i, d := range daemons {
		alone = append(alone, begin(b, library, d.Endpoint()))
		delay := time.Duration(i+1)*5*time.Second - between(0, time.Second)
		resumedAt[i] = time.Now().Add(delay)
		time.AfterFunc(delay, func() { d.Signal(syscall.SIGCONT) })
	}
	ended := begin(b, func(ctx context.Context, _ string) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err := readiness.WaitForAll(ctx, endpoints, readiness.WithProgress(func(s readiness.Status) {
			if s.Ready {
				seenAt[s.Endpoint] = time.Now()
			}
			if len(seenAt) == len(daemons) {
				cancel()
			}
		}))
		if len(seenAt) == len(daemons) {
			return nil
		}
		return err
	}, "")
	return func() {
		ended()
		var among, baseline samples
		for i, d := range daemons {
			among = append(among, seenAt[d.Endpoint()].Sub(resumedAt[i]))
			baseline = append(baseline, alone[i]().Sub(resumedAt[i]))
		}
		lagHeading("Lag behind a daemon that was silent for 5 to 50 s")
		lagRow("among 200 hung sockets", among)
		lagRow("alone", baseline)
	}
}
