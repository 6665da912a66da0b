package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/runtimewait/runtimewait/internal/testutil/bare"
	"github.com/runtimewait/runtimewait/test/lab"
)

const (
	// bareLoopVariable makes this program run bareLoop, whose processor time needs a process of its own.
	bareLoopVariable = "BENCH_BARE_LOOP"
	// bareInterval is how often the library probes a containerd that is initializing.
	bareInterval = 20 * time.Millisecond
)

// startBareLoop returns a function that waits for the loop, and gives the share of a core that it used.
func startBareLoop(b *testing.B, endpoint string) func() float64 {
	var output strings.Builder
	cmd := exec.CommandContext(lab.Context(b), "/proc/self/exe")
	cmd.Env = append(os.Environ(), bareLoopVariable+"="+endpoint)
	cmd.Stdout = &output
	lab.Must(b, cmd.Start())
	return func() (share float64) {
		lab.Must(b, cmd.Wait())
		_, err := fmt.Sscan(output.String(), &share)
		lab.Must(b, err)
		return share
	}
}

// bareLoop is the least that polling with gRPC costs.
func bareLoop(endpoint string) {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	began := time.Now()
	before := used()
	// A fixed window spares the ping with which gRPC measures the link.
	conn, err := grpc.NewClient(endpoint, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithInitialWindowSize(1<<20))
	if err != nil {
		panic(err)
	}
	for bare.Calls(context.Background(), conn) != nil {
		time.Sleep(bareInterval)
	}
	fmt.Println((used() - before).Seconds() / time.Since(began).Seconds())
}
