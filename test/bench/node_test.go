package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// boot starts a node, and the spinning probe on its socket.
func boot(b *testing.B, docker *client.Client, node *lab.Node) (spinnerEnded func() time.Time) {
	_, err := docker.ContainerStart(b.Context(), node.Name, client.ContainerStartOptions{})
	lab.Must(b, err)
	return spinOnNode(b, docker, node)
}

func spinOnNode(b *testing.B, docker *client.Client, node *lab.Node) (ended func() time.Time) {
	found, err := docker.ContainerInspect(b.Context(), node.Name, client.ContainerInspectOptions{})
	lab.Must(b, err)
	return begin(b, spinOnCRI, fmt.Sprintf("unix:///proc/%d/root/run/containerd/containerd.sock", found.Container.State.Pid))
}

func createLate(b *testing.B, engine *lab.Engine) *lab.Node {
	node := engine.Create(b)
	node.DelayContainerd(between(0, time.Second))
	return node
}

func dockerClient(b *testing.B) *client.Client {
	docker, err := client.New(client.FromEnv)
	lab.Must(b, err)
	return docker
}

// execIn runs argv in the node, which has to succeed.
func execIn(docker *client.Client, argv ...string) waitFunc {
	return func(ctx context.Context, endpoint string) error {
		exec, err := docker.ExecCreate(ctx, nameOf(endpoint), client.ExecCreateOptions{Cmd: argv, AttachStdout: true})
		if err != nil {
			return err
		}
		output, err := docker.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
		if err != nil {
			return err
		}
		defer output.Close()
		_, _ = io.Copy(io.Discard, output.Reader) // the exit code decides
		if result, err := docker.ExecInspect(ctx, exec.ID, client.ExecInspectOptions{}); err != nil || result.ExitCode != 0 {
			return errors.New(argv[0] + " failed")
		}
		return nil
	}
}

func nameOf(endpoint string) string { return strings.TrimPrefix(endpoint, "container://") }

func capdLoop(docker *client.Client) waitFunc {
	return every500ms(execIn(docker, "crictl", "--max-retries=0", "ps"))
}

// bootAndExec is the least that a safe wait does: it follows the log to the line that kind waits for, and runs one command.
func bootAndExec(docker *client.Client) waitFunc {
	booted := regexp.MustCompile("Reached target .*Multi-User System|detected cgroup v1")
	return func(ctx context.Context, endpoint string) error {
		log, err := docker.ContainerLogs(ctx, nameOf(endpoint), client.ContainerLogsOptions{ShowStdout: true, Follow: true})
		if err != nil {
			return err
		}
		defer log.Close()
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if booted.Match(lines.Bytes()) {
				return execIn(docker, "true")(ctx, endpoint)
			}
		}
		return errors.New("the log ended before the boot did")
	}
}

// bootedNode returns one whose runtime is ready.
func bootedNode(b *testing.B, engine *lab.Engine) *lab.Node {
	node := engine.Create(b).Start()
	lab.Must(b, library(lab.Context(b), node.Endpoint()))
	return node
}

func BenchmarkNodes(b *testing.B) {
	engine := lab.StartEngine(b)
	docker := dockerClient(b)
	contenders := []*contender{
		{name: "this library, `container://`", wait: library},
		{name: "the end of the boot, then one bare exec", wait: bootAndExec(docker)},
		{name: "CAPD's loop", wait: capdLoop(docker)},
	}
	race("Lag, a booting node", 3**starts/2, contenders, func(wait waitFunc) time.Duration {
		node := createLate(b, engine)
		defer node.Remove()
		spinnerEnded := boot(b, docker, node)
		return begin(b, wait, node.Endpoint())().Sub(spinnerEnded())
	})

	node := bootedNode(b, engine)
	contenders = []*contender{{name: "this library, `container://`", wait: library, ours: true}, {name: "CAPD's loop", wait: capdLoop(docker)}}
	race("Lag, a runtime that starts after the boot", 2**starts/5, contenders, func(wait waitFunc) time.Duration {
		node.Sh("systemctl reset-failed containerd; systemctl stop containerd")
		ended := begin(b, wait, node.Endpoint())
		time.Sleep(between(200*time.Millisecond, 700*time.Millisecond))
		spinnerEnded := spinOnNode(b, docker, node)
		node.Sh("systemctl start containerd")
		return ended().Sub(spinnerEnded())
	})
	node.Remove()

	var nodes []*lab.Node
	var endpoints []string
	for range 6 {
		nodes = append(nodes, createLate(b, engine))
		endpoints = append(endpoints, nodes[len(nodes)-1].Endpoint())
	}
	began := time.Now()
	slowest := time.Duration(0)
	ended := begin(b, func(ctx context.Context, _ string) error {
		_, err := readiness.WaitForAll(ctx, endpoints, readiness.WithAPI(readiness.CRI))
		return err
	}, "")
	var spinners []func() time.Time
	for _, node := range nodes {
		spinners = append(spinners, boot(b, docker, node))
	}
	for _, spinnerEnded := range spinners {
		slowest = max(slowest, spinnerEnded().Sub(began))
	}
	heading("Six nodes", "Time")
	fmt.Printf("| the slowest was ready after | %.2f s |\n| `WaitForAll` returned after | %.2f s |\n", slowest.Seconds(), ended().Sub(began).Seconds())
}
