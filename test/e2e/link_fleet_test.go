package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// startWaitForAll starts a wait that ends with the test. The function returns once an endpoint has been ready.
func startWaitForAll(t *testing.T, endpoints []string, opts ...readiness.Option) (ready func(endpoint string)) {
	ctx, cancel := context.WithCancel(t.Context())
	var seen sync.Map
	var group sync.WaitGroup
	group.Go(func() {
		_, _ = readiness.WaitForAll(ctx, endpoints, append(opts, readiness.WithProgress(func(s readiness.Status) { seen.Store(s.Endpoint, s) }))...) // it is canceled
	})
	t.Cleanup(func() {
		cancel()
		group.Wait()
	})
	return func(endpoint string) {
		t.Helper()
		lab.Eventually(t, func() string {
			if s, _ := seen.Load(endpoint); s == nil || !s.(readiness.Status).Ready {
				return fmt.Sprintf("%s is not ready: %+v", endpoint, s)
			}
			return ""
		})
	}
}

func TestHungSocketsDelayNoOther(t *testing.T) {
	containerd := lab.Containerd(t, lab.Containerd2, "")
	// No attempt on a hung socket ever ends, so the daemon is seen only if they hold nothing back.
	ready := startWaitForAll(t, append(lab.HungSockets(t, 200), containerd.Endpoint()), readiness.WithAttemptTimeout(time.Hour))
	time.Sleep(time.Second)
	containerd.Launch()
	ready(containerd.Endpoint())
}

func TestSSHOnceReachesAHostAfterHungOnes(t *testing.T) {
	lab.StartSSHD(t)
	healthy := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket
	hung := slices.Repeat([]string{"ssh://" + lab.HungHost(t).Address}, 64)
	// The deadline comes before any hung login's own.
	output, code := lab.Try(command(slices.Concat([]string{"-v", "--once", "-t", "15"}, hung, []string{healthy})...)...)
	lab.Contains(t, output, healthy+" Ready")
	if code == 0 {
		t.Error("the hung hosts counted as ready")
	}
}

func allReady(t *testing.T, count int, argv ...string) {
	t.Helper()
	output, code := lab.Try(append(argv, "--json")...)
	ready := strings.Count(output, `"reason": "Ready"`)
	if code != 0 || ready != count {
		t.Fatalf("%d of %d endpoints are ready, and the exit code is %d:\n%s", ready, count, code, output)
	}
}

func TestSSHOnceWithDefaultMaxStartups(t *testing.T) {
	sshd := lab.NewSSHD(t)
	sshd.ConfigureServer("")
	sshd.Start()
	endpoint := "ssh://alias" + lab.Containerd(t, lab.Containerd1, "").Start().Socket
	allReady(t, 100, command(append([]string{"--once"}, slices.Repeat([]string{endpoint}, 100)...)...)...)
	lab.Contains(t, lab.Run(t, "cat", sshd.Dir+"/log"), "MaxStartups")
}

func TestSSHAndSocketsWithFewOpenFiles(t *testing.T) {
	lab.StartSSHD(t)
	socket := lab.Containerd(t, lab.Containerd1, "").Start().Socket
	for endpoint, count := range map[string]int{socket: 300, "ssh://alias" + socket: 20} {
		allReady(t, count, slices.Concat([]string{"prlimit", "--nofile=64", "runtimewait", "--once"}, slices.Repeat([]string{endpoint}, count))...)
	}

	// An endpoint that has to wait keeps no files open meanwhile.
	late := lab.Containerd(t, lab.Containerd1, "")
	wait := startCommand(t, slices.Concat([]string{"prlimit", "--nofile=64", "runtimewait", "-v"}, slices.Repeat([]string{"ssh://alias" + late.Socket}, 8))...)
	time.Sleep(3 * time.Second)
	late.Launch()
	if output, code := wait(); code != 0 || strings.Contains(output, "too many open files") {
		t.Errorf("the exit code is %d: %s", code, output)
	}
}

func TestFreezeBreaksStability(t *testing.T) {
	const period = 3 * time.Second
	test := func(opts ...readiness.Option) func(*testing.T) {
		return func(t *testing.T) {
			containerd := lab.Containerd(t, lab.Containerd2, "").Start()
			containerd.Pause()
			w := startWait(t, containerd.Socket, append(opts, readiness.WithStableFor(period))...)
			time.Sleep(3 * time.Second)
			containerd.Signal(syscall.SIGCONT)
			w.reaches(readiness.ReasonUnstable)
			time.Sleep(600 * time.Millisecond)
			containerd.Pause()
			time.Sleep(4 * time.Second)
			resumed := time.Now()
			containerd.Signal(syscall.SIGCONT)
			w.endsReady()
			if time.Since(resumed) < period {
				t.Errorf("it was stable %v after a freeze", time.Since(resumed))
			}
		}
	}
	together(t, map[string]func(*testing.T){
		"a probe times out":   test(),
		"a probe sits it out": test(readiness.WithAttemptTimeout(time.Hour)),
	})
}
