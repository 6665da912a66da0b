// Package capd has the manual's two waits for cluster-api's Docker provider, which hides its Docker client.
package capd

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/go-logr/logr"

	"github.com/runtimewait/runtimewait/readiness"
)

// Runtime has the shape of the one method that is needed of CAPD's container.Runtime.
type Runtime interface {
	ExecContainer(ctx context.Context, name string, config *ExecContainerInput, command string, args ...string) error
}

// ExecContainerInput has the two fields that are needed of CAPD's.
type ExecContainerInput struct{ OutputBuffer, ErrorBuffer io.Writer }

func waitForNode(ctx context.Context, log logr.Logger, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	return readiness.WaitForRuntime(ctx, "container://"+name,
		readiness.WithAPI(readiness.CRI), readiness.WithLogger(slog.New(logr.ToSlogHandler(log))))
}

// proveAPodStarts is for after CAPD has preloaded its images. The node has booted by then, so CAPD's own exec is safe.
func proveAPodStarts(ctx context.Context, runtime Runtime, name string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	exec := func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		streams := &ExecContainerInput{OutputBuffer: stdout, ErrorBuffer: stderr}
		return runtime.ExecContainer(ctx, name, streams, argv[0], argv[1:]...)
	}
	return readiness.WaitForRuntime(ctx, "auto", readiness.WithExec(name, exec),
		readiness.WithTestPod(), readiness.WithFailOnDeadService())
}
