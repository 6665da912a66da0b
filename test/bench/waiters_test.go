package bench

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os/exec"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
	containerd "github.com/containerd/containerd/v2/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/runtimewait/runtimewait/readiness"
)

// waitFunc returns when it holds the runtime at endpoint to be ready.
type waitFunc func(ctx context.Context, endpoint string) error

func library(ctx context.Context, endpoint string) error {
	return readiness.WaitForRuntime(ctx, endpoint)
}

func program(name string, args func(endpoint string) []string) waitFunc {
	return func(ctx context.Context, endpoint string) error {
		return exec.CommandContext(ctx, name, args(endpoint)...).Run()
	}
}

func crictl(args ...string) waitFunc {
	return program("crictl", func(endpoint string) []string { return append([]string{"-r", endpoint, "-i", endpoint}, args...) })
}

var (
	command = program("runtimewait", func(endpoint string) []string { return []string{endpoint} })
	wait4x  = program("wait4x", func(endpoint string) []string {
		return []string{"exec", "crictl --max-retries=0 -r " + endpoint + " version", "--timeout", "1m"}
	})
)

// every500ms is the loop of CAPD's WaitForCrictlPs.
func every500ms(try waitFunc) waitFunc {
	return func(ctx context.Context, endpoint string) error {
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		for try(ctx, endpoint) != nil {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
}

func isServing(ctx context.Context, endpoint string) error {
	client, err := containerd.New(pathOf(endpoint))
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.IsServing(ctx)
	return err
}

func withCRI(endpoint string, use func(runtimeapi.RuntimeServiceClient) error) error {
	conn, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(runtimeapi.NewRuntimeServiceClient(conn))
}

func dialAndStatus(ctx context.Context, endpoint string) error {
	return withCRI(endpoint, func(client runtimeapi.RuntimeServiceClient) error {
		_, err := client.Status(ctx, &runtimeapi.StatusRequest{})
		return err
	})
}

// waitForReady asks again at once while containerd says that it is initialising.
func waitForReady(ctx context.Context, endpoint string) error {
	return withCRI(endpoint, func(client runtimeapi.RuntimeServiceClient) error {
		return spin(ctx, func() error {
			_, err := client.Status(ctx, &runtimeapi.StatusRequest{}, grpc.WaitForReady(true))
			return err
		})
	})
}

func backoffDefaults(ctx context.Context, endpoint string) error {
	return backoff.Retry(func() error { return dialAndStatus(ctx, endpoint) }, backoff.WithContext(backoff.NewExponentialBackOff(), ctx))
}

// spin leaves 100 µs between tries, so that the daemon gets a core. Go's own sleep would round that up to 1 ms.
func spin(ctx context.Context, try func() error) error {
	for try() != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 100_000}, nil)
	}
	return nil
}

func spinToConnect(ctx context.Context, endpoint string) (conn net.Conn, err error) {
	err = spin(ctx, func() (err error) {
		conn, err = net.Dial("unix", pathOf(endpoint))
		return err
	})
	return conn, err
}

// spinOnCRI is the yardstick. It shares no code with the library.
func spinOnCRI(ctx context.Context, endpoint string) error {
	conn, err := spinToConnect(ctx, endpoint)
	if err != nil {
		return err
	}
	conn.Close()
	return waitForReady(ctx, endpoint)
}

func spinOnDocker(ctx context.Context, endpoint string) error {
	conn, err := spinToConnect(ctx, endpoint)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n")
	_, readErr := http.ReadResponse(bufio.NewReader(conn), nil)
	return errors.Join(err, readErr)
}

func pathOf(endpoint string) string { return endpoint[len("unix://"):] }
