// Package importers uses the library as providers and test harnesses do. The manual's Go recipes are from here.
package importers

import (
	"context"
	"io"
	"time"

	"sigs.k8s.io/kind/pkg/cluster/nodes"

	"github.com/runtimewait/runtimewait/readiness"
)

func waitForNode(ctx context.Context, docker readiness.DockerClient, name string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return readiness.WaitForRuntime(ctx, "container://"+name,
		readiness.WithAPI(readiness.CRI), readiness.WithDockerClient(docker))
}

func through(node nodes.Node) readiness.Option {
	return readiness.WithExec(node.String(), func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		return node.CommandContext(ctx, argv[0], argv[1:]...).SetStdout(stdout).SetStderr(stderr).Run()
	})
}
