// Package soak looks for what only many waits show. With -short it makes a fiftieth of them.
package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

func scaled(full int) int {
	if testing.Short() {
		return full / 50
	}
	return full
}

// usage is what this process holds.
type usage struct {
	goroutines, descriptors, inotifyInstances int
	heapKiB                                   int
}

func measure() usage {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	return usage{runtime.NumGoroutine(), len(descriptors), lab.InotifyInstances(os.Getpid()), int(memory.HeapAlloc >> 10)}
}

// mixedWait is a kind of wait. Its deadline is random, up to limit.
type mixedWait struct {
	endpoint string
	limit    time.Duration
	mayBe    readiness.Reason
	opts     []readiness.Option
}

// soak makes the waits, and checks that this process then holds what it did before.
func soak(t *testing.T, count, workers int, kinds []mixedWait) {
	var mu sync.Mutex
	outcomes := map[readiness.Reason]int{}
	run := func(count int) {
		var group sync.WaitGroup
		for worker := range workers {
			group.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(worker)))
				for i := worker; i < count; i += workers {
					kind := kinds[random.IntN(len(kinds))]
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(kind.limit))))
					failure := &readiness.Error{Status: readiness.Status{Reason: readiness.ReasonReady}}
					errors.As(readiness.WaitForRuntime(ctx, kind.endpoint, kind.opts...), &failure)
					if reason := failure.Status.Reason; reason != kind.mayBe && reason != readiness.ReasonNoAnswer {
						t.Errorf("%s: %+v", kind.endpoint, failure.Status)
					}
					cancel()
					mu.Lock()
					outcomes[failure.Status.Reason]++
					mu.Unlock()
				}
			})
		}
		group.Wait()
	}
	time.Sleep(time.Second) // for the waits that started the daemons to let go
	before := measure()
	run(10 * len(kinds)) // the heap counts from when gRPC and protobuf have built their tables
	time.Sleep(time.Second)
	before.heapKiB = measure().heapKiB
	clear(outcomes)

	run(count)
	// A leak of 6 bytes a wait would show in the full run.
	const heapSlackKiB = 512
	var after usage
	lab.Eventually(t, func() string {
		after = measure()
		if after.goroutines > before.goroutines || after.descriptors > before.descriptors || after.inotifyInstances > 0 || after.heapKiB > before.heapKiB+heapSlackKiB {
			return fmt.Sprintf("%+v became %+v", before, after)
		}
		return ""
	})
	t.Logf("%d waits ended in %v; %+v became %+v", count, outcomes, before, after)
}

func TestLocalWaitsLeakNothing(t *testing.T) {
	const long, short = time.Hour, 10 * time.Millisecond
	containerd := lab.Containerd(t, lab.Containerd2, "").Start()
	docker := lab.Dockerd(t).Start()
	withoutCRI := lab.Containerd(t, lab.Containerd1, `disabled_plugins = ["io.containerd.grpc.v1.cri"]`).Start()
	hung, crashed := lab.Containerd(t, lab.Containerd1, "").Start(), lab.Containerd(t, lab.Containerd1, "").Start()
	hung.Pause()
	crashed.Stop(syscall.SIGKILL)
	atOnce := readiness.WithFailFast(0)
	soak(t, scaled(100_000), 8, []mixedWait{
		{containerd.Socket, long, readiness.ReasonReady, nil},
		{containerd.Socket, time.Millisecond, readiness.ReasonReady, nil},
		{containerd.Socket, short, readiness.ReasonUnstable, []readiness.Option{readiness.WithStableFor(time.Hour)}},
		{docker.Socket, long, readiness.ReasonReady, nil},
		{docker.Socket, long, readiness.ReasonWrongProtocol, []readiness.Option{atOnce, readiness.WithAPI(readiness.CRI)}},
		{withoutCRI.Socket, long, readiness.ReasonCRIDisabled, []readiness.Option{atOnce}},
		{hung.Socket, short, readiness.ReasonNoAnswer, nil},
		{crashed.Socket, short, readiness.ReasonConnectionRefused, nil},
		{lab.Dir(t) + "/no/such.sock", short, readiness.ReasonSocketMissing, nil},
		{"auto", short, readiness.ReasonSocketMissing, nil},
		{"unix://bad", long, readiness.ReasonInvalidEndpoint, nil},
	})
}

func TestContainerWaitsLeakNothing(t *testing.T) {
	lab.StartSSHD(t)
	engine := lab.StartEngine(t)
	node := engine.Create(t).Start()
	lab.Run(t, "runtimewait", node.Endpoint())
	node.Sh("systemctl is-system-running --wait || true")
	state := func() string {
		return node.Sh(`echo processes: $(ps -eo comm= >/tmp/ps; sort /tmp/ps), mounts: $(wc -l </proc/1/mountinfo), cgroups: $(find /sys/fs/cgroup -type d | wc -l)`)
	}
	// The first wait's command may still be ending, and a process that systemd is starting has a name such as "(agetty)".
	var before string
	lab.Eventually(t, func() string {
		previous := before
		before = state()
		if before != previous || strings.Contains(before, "perl") || strings.Contains(before, "(") {
			return "the node has not settled, and has " + before
		}
		return ""
	})
	soak(t, scaled(1000), 2, []mixedWait{
		{node.Endpoint(), time.Hour, readiness.ReasonReady, nil},
		{node.Endpoint(), 100 * time.Millisecond, readiness.ReasonReady, nil},
		{node.Endpoint() + "/run/absent.sock", 800 * time.Millisecond, readiness.ReasonSocketMissing, nil},
	})
	waitOverDroppedLinks(t, engine, node, max(scaled(50), 4))
	lab.Eventually(t, func() string {
		if after := state(); after != before {
			return fmt.Sprintf("the node had %s\nand now has %s", before, after)
		}
		return ""
	})
	t.Logf("the node has, as before, %s", before)
}

// waitOverDroppedLinks reaches the node's engine over ssh, and breaks that link at a random moment of each wait.
func waitOverDroppedLinks(t *testing.T, engine *lab.Engine, node *lab.Node, rounds int) {
	const socket = "/run/late.sock"
	link := lab.NewLink(t, 10*time.Millisecond)
	random := rand.New(rand.NewPCG(2, 0))
	t.Setenv("DOCKER_HOST", "ssh://"+link.Address+engine.Socket)
	defer t.Setenv("DOCKER_HOST", engine.Endpoint())
	inNode := func(argv ...string) { lab.Run(t, engine.Docker(append([]string{"exec", node.Name}, argv...)...)...) }
	goroutines := runtime.NumGoroutine()
	descriptors := measure().descriptors
	for round := range rounds {
		ctx := lab.Context(t)
		ended := make(chan error, 1)
		go func() { ended <- readiness.WaitForRuntime(ctx, node.Endpoint()+socket) }()
		time.Sleep(upTo(random, time.Second))
		if round%4 == 3 {
			link.Freeze()
		} else {
			link.Drop()
		}
		time.Sleep(upTo(random, 300*time.Millisecond))
		if len(ended) > 0 {
			t.Fatalf("the wait ended before there was a socket: %v", <-ended)
		}
		inNode("ln", "-s", "/run/containerd/containerd.sock", socket)
		lab.Must(t, <-ended)
		inNode("rm", socket)
		link.Drop() // a frozen connection would keep the far side's commands until they are idle
	}
	lab.Eventually(t, func() string {
		if after := measure(); after.goroutines > goroutines || after.descriptors > descriptors {
			return fmt.Sprintf("%d goroutines and %d descriptors became %+v", goroutines, descriptors, after)
		}
		return ""
	})
	t.Logf("%d waits over a link that broke all ended in ready, with %d logins", rounds, len(link.Connections()))
}
