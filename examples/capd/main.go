// Capd waits for the runtime in a kind-like node and then runs kubeadm in it, as a cluster-api provider would.
//
//	capd [-no-wait] NODE [KUBEADM ARG...]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/readiness"
)

func main() {
	noWait := flag.Bool("no-wait", false, "skip the wait, to show the flake")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("usage: capd [-no-wait] NODE [KUBEADM ARG...]  (the default is: init phase preflight)")
	}
	args := flag.Args()[1:]
	if len(args) == 0 {
		args = []string{"init", "phase", "preflight"}
	}
	if err := bootstrap(context.Background(), flag.Arg(0), args, !*noWait); err != nil {
		log.Fatal(err)
	}
}

func bootstrap(ctx context.Context, node string, kubeadmArgs []string, wait bool) error {
	docker, err := client.New(client.FromEnv)
	if err != nil {
		return err
	}
	defer docker.Close()

	if wait {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		err := readiness.WaitForRuntime(ctx, "container://"+node, readiness.WithAPI(readiness.CRI), readiness.WithDockerClient(docker))
		if err != nil {
			return err
		}
	}
	return execIn(ctx, docker, node, append([]string{"kubeadm"}, kubeadmArgs...))
}

func execIn(ctx context.Context, docker *client.Client, node string, argv []string) error {
	exec, err := docker.ExecCreate(ctx, node, client.ExecCreateOptions{Cmd: argv, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return err
	}
	output, err := docker.ExecAttach(ctx, exec.ID, client.ExecAttachOptions{})
	if err != nil {
		return err
	}
	defer output.Close()
	if _, err := stdcopy.StdCopy(os.Stdout, os.Stderr, output.Reader); err != nil {
		return err
	}
	result, err := docker.ExecInspect(ctx, exec.ID, client.ExecInspectOptions{})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s exited with code %d", argv[0], result.ExitCode)
	}
	return err
}
