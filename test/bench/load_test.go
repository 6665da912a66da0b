package bench

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// countExecs counts the commands that the engine is asked to run in the node. It listens, since the engine remembers few events.
func countExecs(b *testing.B, node *lab.Node) (total func() int) {
	var events strings.Builder
	cmd := exec.Command("docker", "events", "--since", time.Now().Format(time.RFC3339Nano),
		"--filter", "container="+node.Name, "--filter", "event=exec_create", "--format", "{{.TimeNano}}")
	cmd.Stdout = &events
	lab.Must(b, cmd.Start())
	return func() int {
		time.Sleep(500 * time.Millisecond) // for the last event to arrive
		lab.Must(b, cmd.Process.Kill())
		_ = cmd.Wait() // the signal makes it an error
		count := len(strings.Fields(events.String()))
		if count == 0 {
			b.Error("no exec was seen")
		}
		return count
	}
}

// failsFor runs a wait that has to last until its deadline.
func failsFor(b *testing.B, period time.Duration, wait func(context.Context) error) {
	ctx, cancel := context.WithTimeout(b.Context(), period)
	defer cancel()
	if err := wait(ctx); err == nil || ctx.Err() == nil {
		b.Errorf("the wait ended early: %v", err)
	}
}

// BenchmarkLoadOnNodes counts the commands and logins that a wait costs the other side.
func BenchmarkLoadOnNodes(b *testing.B) {
	const period, eager = 30 * time.Second, 2 * time.Second
	lab.StartSSHD(b)
	engine := lab.StartEngine(b)
	node := bootedNode(b, engine)
	dead := bootedNode(b, engine)
	docker := dockerClient(b)
	dead.Sh("systemctl stop containerd")

	execs := func(exitCode int, flags ...string) int {
		total := countExecs(b, node)
		if output, code := lab.Try(slices.Concat([]string{"runtimewait", node.Endpoint()}, flags)...); code != exitCode {
			b.Errorf("%q exited with %d: %s", flags, code, output)
		}
		return total()
	}
	heading("Execs through `container://`", "Count")
	fmt.Printf("| a plain wait | %d |\n| `--preflight` | %d |\n", execs(0), execs(0, "--preflight"))

	var ours, capd atomic.Int32
	began := time.Now()
	count := func(execs *atomic.Int32) {
		if time.Since(began) > eager {
			execs.Add(1)
		}
	}
	var group sync.WaitGroup
	group.Go(func() {
		failsFor(b, period, func(ctx context.Context) error {
			return readiness.WaitForRuntime(ctx, "auto", readiness.WithExec(dead.Name, func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
				count(&ours)
				cmd := exec.CommandContext(ctx, "docker", dead.Exec(argv...)[1:]...)
				cmd.Stdout, cmd.Stderr = stdout, stderr
				return cmd.Run()
			}))
		})
	})
	group.Go(func() {
		failsFor(b, period, func(ctx context.Context) error {
			return every500ms(func(ctx context.Context, endpoint string) error {
				count(&capd)
				return execIn(docker, "crictl", "--max-retries=0", "ps")(ctx, endpoint)
			})(ctx, dead.Endpoint())
		})
	})
	fmt.Printf("| 30 s of `--network-ready` | %d |\n", execs(124, "--network-ready", "--timeout", period.String()))
	group.Wait()
	seconds := (period - eager).Seconds()
	heading("On a dead node, after the first 2 s", "Execs a second")
	fmt.Printf("| `WithExec` | %.2f |\n| CAPD's loop | %.2f |\n", float64(ours.Load())/seconds, float64(capd.Load())/seconds)

	const hosts, absent = 60, "/run/absent.sock"
	loop := lab.NewLink(b, 0)
	group.Go(func() {
		failsFor(b, period/2, func(ctx context.Context) error {
			return every500ms(program("ssh", func(host string) []string { return []string{host, "test", "-S", absent} }))(ctx, "ssh://"+loop.Address)
		})
	})
	fleet := lab.NewLink(b, 0)
	failsFor(b, period/2, func(ctx context.Context) error {
		_, err := readiness.WaitForAll(ctx, slices.Repeat([]string{"ssh://" + fleet.Address + absent}, hosts))
		return err
	})
	group.Wait()
	heading("Not ready for 15 s", "Hosts", "Logins")
	fmt.Printf("| `WaitForAll` | %d | %d |\n| `ssh` every 500 ms | 1 | %d |\n", hosts, len(fleet.Connections()), len(loop.Connections()))
}
