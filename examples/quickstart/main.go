// Quickstart shows the race against a starting runtime, lost and then won. It needs only Go.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	fmt.Println("A simulated containerd starts: no socket for 500ms, then 500ms of initializing.")
	runtime, err := readinesstest.New(readiness.Containerd, readinesstest.Behavior{StartAfter: 500 * time.Millisecond, InitFor: 500 * time.Millisecond})
	if err != nil {
		return err
	}
	defer runtime.Close()

	fmt.Println("\nWithout waiting, the race is lost:")
	use(ctx, runtime.Endpoint())

	fmt.Println("\nWith readiness.WaitForRuntime, it is won:")
	show := func(s readiness.Status) { fmt.Printf("  %6s  %s\n", s.Elapsed.Round(time.Millisecond), s.Reason) }
	if err := readiness.WaitForRuntime(ctx, runtime.Endpoint(), readiness.WithProgress(show)); err != nil {
		return err
	}
	use(ctx, runtime.Endpoint())
	return nil
}

// use stands for kubeadm: it asks the runtime once.
func use(ctx context.Context, endpoint string) {
	if status, err := readiness.Check(ctx, endpoint); err != nil {
		fmt.Printf("  failed: %s\n", status.Message)
	} else {
		fmt.Printf("  worked: %s %s answers CRI %s\n", status.Runtime, status.Version, status.APIVersion)
	}
}
