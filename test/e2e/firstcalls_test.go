package e2e

import (
	"context"
	"io"
	"os/exec"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

func TestTheCallsOnWhichKubeadmStops(t *testing.T) {
	failing := func(code codes.Code) func(context.Context) error {
		return func(context.Context) error { return status.Error(code, "out of order") }
	}
	throughCrictl := readiness.WithExec("here", func(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = stdout, stderr
		return cmd.Run()
	})
	for _, version := range []string{lab.Containerd1, lab.Containerd2} {
		t.Run(version, func(t *testing.T) {
			containerd := lab.Containerd(t, version, "").Start()
			for _, method := range []string{"Version", "ImageFsInfo"} {
				exits(t, 1, command("--once", relayExcept(t, containerd, method, failing(codes.Internal))), "ServerError", method, "out of order")
				exits(t, 0, command("--once", relayExcept(t, containerd, method, failing(codes.Unimplemented))))
			}

			got, _ := readiness.Check(lab.Context(t), relayExcept(t, containerd, "Version", failing(codes.Internal)), throughCrictl)
			if got.Reason != readiness.ReasonServerError {
				t.Errorf("through crictl: %+v", got)
			}
			lab.Contains(t, got.Message, "out of order")
		})
	}
}
