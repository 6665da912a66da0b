package tools

import (
	"context"
	"strconv"
	"strings"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// endedByTimeout has the exit codes of GNU's timeout and of busybox's.
var endedByTimeout = []int{124, 143}

// docker has no timeout of its own, and would stay on the node for as long as the daemon is silent.
func (s *session) docker(ctx context.Context, args ...string) (node.Output, error) {
	argv := append([]string{"docker", "--host", "unix://" + s.path}, args...)
	output, err := s.run(ctx, append([]string{"timeout", strconv.Itoa(max(int(toolTimeout(ctx).Seconds()), 1))}, argv...)...)
	if output.NotFound("timeout") || strings.HasPrefix(output.Stderr, "timeout: ") {
		return s.run(ctx, argv...)
	}
	return output, err
}

func (s *session) probeDocker(ctx context.Context) probe.Result {
	output, err := s.docker(ctx, "version", "--format", "{{json .Server}}")
	if err != nil {
		return probe.Failure(err)
	}
	server := jsonIn[struct {
		Version, APIVersion string
		Components          []struct{ Name string }
	}](output)
	if server.APIVersion == "" {
		return s.explainFailure("docker", output)
	}
	result := probe.Result{API: runtimes.Docker, Runtime: "docker", Version: server.Version, APIVersion: server.APIVersion}
	if len(server.Components) > 0 && strings.HasPrefix(server.Components[0].Name, "Podman") {
		result.Runtime = "podman"
	}
	return result
}
