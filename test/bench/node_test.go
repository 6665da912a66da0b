package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	found, err := docker.ContainerInspect(b.Context(), node.Name, client.ContainerInspectOptions{})
	lab.Must(b, err)
	return begin(b, spinOnCRI, fmt.Sprintf("unix:///proc/%d/root/run/containerd/containerd.sock", found.Container.State.Pid))
}

func createLate(b *testing.B, engine *lab.Engine) *lab.Node {
	node := engine.Create(b)
	node.DelayContainerd(between(0, time.Second))
	return node
}

func BenchmarkNodes(b *testing.B) {
	engine := lab.StartEngine(b)
	docker, err := client.New(client.FromEnv)
	lab.Must(b, err)
	crictlPs := func(ctx context.Context, endpoint string) error {
		exec, err := docker.ExecCreate(ctx, endpoint[len("container://"):], client.ExecCreateOptions{Cmd: []string{"crictl", "--max-retries=0", "ps"}, AttachStdout: true})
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
			return errors.New("crictl ps failed")
		}
		return nil
	}
	contenders := []*contender{{name: "this library, `container://`", wait: library}, {name: "CAPD's loop", wait: every500ms(crictlPs)}}
	race("Lag, a booting node", 2**starts, contenders, func(wait waitFunc) time.Duration {
		node := createLate(b, engine)
		defer node.Remove()
		spinnerEnded := boot(b, docker, node)
		return begin(b, wait, node.Endpoint())().Sub(spinnerEnded())
	})

	var nodes []*lab.Node
	var endpoints []string
	for range 6 {
		nodes = append(nodes, createLate(b, engine))
		endpoints = append(endpoints, nodes[len(nodes)-1].Endpoint())
	}
	began, slowest := time.Now(), time.Duration(0)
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
