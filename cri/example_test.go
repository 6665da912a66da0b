package cri_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/runtimewait/runtimewait/cri"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func ExampleWait() {
	// This containerd is simulated, and starts late. A real one's endpoint is "/run/containerd/containerd.sock".
	containerd, err := readinesstest.New(readiness.Containerd, readinesstest.Behavior{StartAfter: 50 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	defer containerd.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := cri.Wait(ctx, containerd.Endpoint()); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("containerd is ready")
	// Output: containerd is ready
}
