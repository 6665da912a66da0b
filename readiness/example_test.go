package readiness_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/runtimewait/runtimewait/preflight"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

func simulated(api readiness.API, behavior readinesstest.Behavior) *readinesstest.Runtime {
	runtime, err := readinesstest.New(api, behavior)
	if err != nil {
		log.Fatal(err)
	}
	return runtime
}

func ExampleWaitForRuntime() {
	runtime := simulated(readiness.Containerd, readinesstest.Behavior{StartAfter: 50 * time.Millisecond})
	defer runtime.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(readiness.WaitForRuntime(ctx, runtime.Endpoint(), readiness.WithAPI(readiness.CRI)))
	// Output: <nil>
}

func ExampleError() {
	runtime := simulated(readiness.Containerd, readinesstest.Behavior{DisableCRI: true})
	defer runtime.Close()

	err := readiness.WaitForRuntime(context.Background(), runtime.Endpoint(), readiness.WithFailFast(0))
	var failure *readiness.Error
	if errors.As(err, &failure) && failure.Permanent {
		fmt.Println(failure.Status.Reason)
		fmt.Println(failure.Status.Message)
		fmt.Println(failure.Status.Hint)
	}
	// Output:
	// CRIDisabled
	// containerd v2.1.0 is running without its CRI plugin
	// remove "cri" from disabled_plugins in containerd's config.toml and restart it
}

func ExampleCheck() {
	runtime := simulated(readiness.Containerd, readinesstest.Behavior{InitFor: time.Minute})
	defer runtime.Close()

	status, err := readiness.Check(context.Background(), runtime.Endpoint())
	fmt.Println(err == nil, status.Reason)
	// Output: false Initializing
}

func ExampleWaitForAll() {
	crio, docker := simulated(readiness.CRI, readinesstest.Behavior{}), simulated(readiness.Docker, readinesstest.Behavior{})
	defer crio.Close()
	defer docker.Close()

	statuses, _ := readiness.WaitForAll(context.Background(), []string{crio.Endpoint(), docker.Endpoint()})
	for _, status := range statuses {
		fmt.Println(status.Runtime, status.Reason)
	}
	// Output:
	// cri-o Ready
	// docker Ready
}

func ExamplePreflight() {
	runtime := simulated(readiness.Containerd, readinesstest.Behavior{Version: "1.5.2", V1Alpha2Only: true})
	defer runtime.Close()

	report, _ := readiness.Preflight(context.Background(), runtime.Endpoint(), preflight.Config{KubeletVersion: "v1.34.3"})
	for _, finding := range report.Findings {
		if finding.Result == preflight.Fail {
			fmt.Printf("%s: %s\n", finding.Check, finding.Hint)
		}
	}
	// Output: cri-version: upgrade to containerd 1.6, CRI-O 1.21 or cri-dockerd 0.3, or later
}
