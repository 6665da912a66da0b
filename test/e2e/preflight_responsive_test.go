package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// onThisMachine makes the lab itself a node, whose docker CLI is used.
var onThisMachine = readiness.WithExec("lab", func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = time.Second
	return cmd.Run()
})

func TestResponsiveNeedsDocker20sContainerd(t *testing.T) {
	testResponsiveNeedsContainerd(t, lab.Dockerd)
}
func TestResponsiveNeedsDocker29sContainerd(t *testing.T) {
	testResponsiveNeedsContainerd(t, lab.Dockerd29)
}

func testResponsiveNeedsContainerd(t *testing.T, dockerd func(testing.TB, ...string) *lab.Daemon) {
	containerd := lab.Containerd(t, lab.Containerd2, disableCRI).Start()
	d := dockerd(t, "--containerd", containerd.Socket).Start()
	finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.Responsive, preflight.Pass)

	containerd.Pause()
	output := exits(t, 3, command("-v", "-t", "2m", "--preflight", "--shared-mount", "/run", d.Socket), "did not answer a request for its info within 10 s")
	lab.Contains(t, output, "/run is mounted on /run, which is not a shared mount")
	lab.Contains(t, output, "Docker depends on containerd", "stopped by a signal", fmt.Sprint("kill -CONT ", containerd.PID()))

	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
	defer cancel()
	report, err := readiness.Preflight(ctx, d.Endpoint(), preflight.Config{})
	result := func(check preflight.Check) preflight.Result {
		return report.Findings[slices.IndexFunc(report.Findings, func(f preflight.Finding) bool { return f.Check == check })].Result
	}
	if !errors.Is(err, context.DeadlineExceeded) || result(preflight.Responsive) != preflight.Unknown || result(preflight.MountPropagation) != preflight.Warn {
		t.Errorf("a timeout does not keep the findings so far: %v, %+v", err, report)
	}
	lab.Contains(t, fmt.Sprint(err), "a request for its info", "stopped by a signal")

	containerd.Stop(syscall.SIGKILL)
	finds(t, d.Endpoint(), preflight.Config{}, nil, preflight.Responsive, preflight.Fail, "containerd")
	finds(t, d.Endpoint(), preflight.Config{}, options(onThisMachine), preflight.Responsive, preflight.Fail, "containerd")
	containerd.Start() // dockerd is slow to stop without it
}

func TestResponsiveJudgesDockerAPIVersion(t *testing.T) {
	old := lab.Dockerd(t).Start()
	current := lab.Dockerd29(t).Start()
	podman := lab.Podman(t).Start()
	t.Setenv("DOCKER_API_VERSION", "1.52")
	exits(t, 1, old.Docker("ps"), "1.52 is too new")
	finds(t, old.Endpoint(), preflight.Config{}, nil, preflight.Responsive, preflight.Fail, "1.52", "1.41")
	finds(t, current.Endpoint(), preflight.Config{}, nil, preflight.Responsive, preflight.Pass)
	finds(t, podman.Endpoint(), preflight.Config{}, nil, preflight.Responsive, preflight.Pass)
	t.Setenv("DOCKER_API_VERSION", "1.23")
	finds(t, current.Endpoint(), preflight.Config{}, nil, preflight.Responsive, preflight.Fail, "1.23", "oldest")
}
