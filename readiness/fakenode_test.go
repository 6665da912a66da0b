//go:build unix

package readiness_test

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

type nodeBehavior = readinesstest.NodeBehavior

var everyAPI = []readiness.API{readiness.CRI, readiness.Containerd, readiness.Docker}

// bothWays runs test on one node over container:// and on another through WithExec.
func bothWays(t *testing.T, script nodeBehavior, test func(t *testing.T, n *readinesstest.Node, endpoint string, via readiness.Option)) {
	t.Run("container", func(t *testing.T) {
		t.Parallel()
		n := readinesstest.StartNode(t, script)
		test(t, n, n.Endpoint(), readiness.WithDockerClient(n))
	})
	t.Run("exec", func(t *testing.T) {
		t.Parallel()
		n := readinesstest.StartNode(t, script)
		test(t, n, "auto", readiness.WithExec("node", n.Exec))
	})
}

func runsOf(n *readinesstest.Node, script string) (count int) {
	for _, argv := range n.Commands() {
		if slices.Contains(argv, script) {
			count++
		}
	}
	return count
}

// countingClient counts the connections that are made to a node's engine.
type countingClient struct {
	node  *readinesstest.Node
	dials atomic.Int32
}

func (c *countingClient) Dialer() func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		c.dials.Add(1)
		return c.node.Dialer()(ctx)
	}
}

func TestANodesRuntimeIsFoundWhenItStarts(t *testing.T) {
	t.Parallel()
	for _, api := range everyAPI {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			bothWays(t, nodeBehavior{API: api, Runtime: behavior{StartAfter: time.Hour}}, func(t *testing.T, n *readinesstest.Node, endpoint string, via readiness.Option) {
				w := startWait(t, endpoint, via, readiness.WithAPI(api), unhurried)
				w.reaches(readiness.ReasonSocketMissing)
				broken := behavior{ServerError: "out of order"}
				n.Runtime().Restart(broken)
				w.reaches(readiness.ReasonServerError, "out of order")
				n.Runtime().Set(behavior{Version: "9.8.7"})
				got := w.endsReady()
				if got.API != api || got.Version != "9.8.7" {
					t.Errorf("want version 9.8.7 over %s, got %+v", api, got)
				}
			})
		})
	}
}

func TestANodesPermanentFaultsAreNamed(t *testing.T) {
	t.Parallel()
	bothWays(t, nodeBehavior{Runtime: behavior{DisableCRI: true}}, func(t *testing.T, n *readinesstest.Node, endpoint string, via readiness.Option) {
		fails(t, check(t, endpoint, via), readiness.ReasonCRIDisabled)
		n.Runtime().Set(behavior{PluginError: "no such snapshotter"})
		fails(t, check(t, endpoint, via), readiness.ReasonCRIPluginFailed, "no such snapshotter")
	})
}

func TestNoCommandEntersABootingNode(t *testing.T) {
	t.Parallel()
	n := readinesstest.StartNode(t, nodeBehavior{BootFor: time.Hour})
	w := startWait(t, n.Endpoint(), readiness.WithDockerClient(n), unhurried)
	w.reaches(readiness.ReasonContainerNotReady, "still booting")
	time.Sleep(time.Second) // the engine's clock counts whole seconds
	fails(t, check(t, n.Endpoint(), readiness.WithDockerClient(n)), readiness.ReasonContainerNotReady, "still booting")
	if commands := n.Commands(); len(commands) > 0 {
		t.Fatalf("%d commands were started during the boot", len(commands))
	}
	n.Restart(200*time.Millisecond, behavior{})
	w.endsReady()
}

func TestTheEndOfABootEndsTheSleep(t *testing.T) {
	t.Parallel()
	n := readinesstest.StartNode(t, nodeBehavior{BootFor: 300 * time.Millisecond})
	must(t, waitForRuntime(patient(t), n.Endpoint(), readiness.WithDockerClient(n), readiness.WithBackoff(time.Hour, time.Hour), unhurried))
}

func TestACommandDuringTheBootBreaksTheFakeNode(t *testing.T) {
	t.Parallel()
	n := readinesstest.StartNode(t, nodeBehavior{BootFor: time.Hour})
	fails(t, check(t, "auto", readiness.WithExec("node", n.Exec)), readiness.ReasonUnreachable, "is not running")
	fails(t, check(t, n.Endpoint(), readiness.WithDockerClient(n)), readiness.ReasonContainerExited, "Failed to create control group")
}

func TestOneCommandServesAWholeWait(t *testing.T) {
	t.Parallel()
	n := readinesstest.StartNode(t, nodeBehavior{Runtime: behavior{StartAfter: time.Hour}})
	client := &countingClient{node: n}
	w := startWait(t, n.Endpoint(), readiness.WithDockerClient(client), readiness.WithBackoff(time.Millisecond, time.Millisecond), unhurried)
	w.reaches(readiness.ReasonSocketMissing)
	time.Sleep(100 * time.Millisecond) // for several attempts
	n.Runtime().Restart(behavior{ServerError: "not yet"})
	w.reaches(readiness.ReasonServerError)
	time.Sleep(100 * time.Millisecond)
	n.Runtime().Set(behavior{})
	ready := w.endsReady()
	attempts := ready.Attempts
	// A bridge that has not been heard for this long is replaced, as after a long stall.
	const heartbeatLimit = 3 * time.Second
	mostBridges := 1 + int(ready.Elapsed/heartbeatLimit)
	if bridges := runsOf(n, node.BridgeScript); bridges == 0 || bridges > mostBridges {
		t.Errorf("%d attempts in %s started %d bridges, want 1 and at most %d", attempts, ready.Elapsed, bridges, mostBridges)
	}
	// An exec takes its connection over, and a diagnosis may need one alongside.
	commands := len(n.Commands())
	if ready.Elapsed >= 2*time.Second {
		commands++ // a diagnosis may have connected, and been cut short before its command began
	}
	if dials, most := int(client.dials.Load()), 2*commands; dials > most {
		t.Errorf("%d attempts made %d connections to the engine, want at most %d", attempts, dials, most)
	}
}

func TestANodesCrictlConfigNamesTheSocket(t *testing.T) {
	t.Parallel()
	custom := nodeBehavior{Runtime: behavior{Path: "/run/custom/cri.sock"}}
	bothWays(t, custom, func(t *testing.T, _ *readinesstest.Node, endpoint string, via readiness.Option) {
		fails(t, check(t, endpoint, via), readiness.ReasonSocketMissing)
	})
	custom.Files = map[string]string{"/etc/crictl.yaml": "runtime-endpoint: unix:///run/custom/cri.sock\n"}
	bothWays(t, custom, func(t *testing.T, _ *readinesstest.Node, endpoint string, via readiness.Option) {
		must(t, check(t, endpoint, via))
	})
}

func TestPreflightComparesANodesCgroupDrivers(t *testing.T) {
	t.Parallel()
	for _, api := range everyAPI {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			kubelet := map[string]string{"/var/lib/kubelet/config.yaml": "kind: KubeletConfiguration\ncgroupDriver: systemd\n"}
			bothWays(t, nodeBehavior{API: api, Files: kubelet}, func(t *testing.T, n *readinesstest.Node, endpoint string, via readiness.Option) {
				for driver, want := range map[string]preflight.Result{"systemd": preflight.Pass, "cgroupfs": preflight.Fail} {
					// containerd 1.x has no RuntimeConfig, so a kubelet of any version keeps its own driver.
					n.Runtime().Set(behavior{CgroupDriver: driver, Version: "1.7.27"})
					before := runsOf(n, node.FilesScript)
					report, err := runPreflight(patient(t), endpoint, preflight.Config{KubeletVersion: "1.30", Skip: []preflight.Check{preflight.CRIVersion}}, via, unhurried)
					i := slices.IndexFunc(report.Findings, func(f preflight.Finding) bool { return f.Check == "cgroup-driver" })
					if i < 0 || report.Findings[i].Result != want || (err == nil) != (want == preflight.Pass) {
						t.Errorf("with %s, want cgroup-driver to be %s, got %v and %+v", driver, want, err, report.Findings)
					}
					// The checks run twice if the runtime is slow to describe itself.
					if batches := runsOf(n, node.FilesScript) - before; batches == 0 || batches > 8 {
						t.Errorf("the files were read with %d commands, want a few", batches)
					}
				}
			})
		})
	}
}

func TestWatchSeesANodeRestart(t *testing.T) {
	t.Parallel()
	bothWays(t, nodeBehavior{}, func(t *testing.T, n *readinesstest.Node, endpoint string, via readiness.Option) {
		restarted := false
		for s := range watchRuntime(patient(t), endpoint, via, readiness.WithBackoff(time.Millisecond, 20*time.Millisecond), unhurried) {
			switch {
			case s.Ready && !restarted:
				restarted = true
				n.Restart(0, behavior{Version: "2.2.0"})
			case s.Ready && s.Version == "2.2.0":
				if s.Restarts != 1 {
					t.Errorf("got %d restarts, want 1", s.Restarts)
				}
				return
			}
		}
		t.Error("the restarted node was never reported ready")
	})
}

func TestTheFakeNodeGivesExitCodes(t *testing.T) {
	t.Parallel()
	n := readinesstest.StartNode(t, nodeBehavior{Runtime: behavior{ServerError: "oops"}})
	for command, want := range map[string]int{"no-such-command": 127, "crictl": 1} {
		var failure interface{ ExitCode() int }
		if err := n.Exec(t.Context(), []string{command}, io.Discard, io.Discard); !errors.As(err, &failure) || failure.ExitCode() != want {
			t.Errorf("%s gave %v, want exit code %d", command, err, want)
		}
	}
}
