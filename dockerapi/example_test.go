//go:build unix

package dockerapi_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/moby/moby/client"

	"github.com/runtimewait/runtimewait/dockerapi"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func ExampleWait() {
	// This dockerd is simulated, and starts late. For a real one, use client.New(client.FromEnv).
	dockerd, err := readinesstest.New(readiness.Docker, readinesstest.Behavior{StartAfter: 50 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	defer dockerd.Close()
	docker, err := client.New(client.WithHost(dockerd.Endpoint()))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer docker.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := dockerapi.Wait(ctx, docker); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("Docker is ready")
	// Output: Docker is ready
}
