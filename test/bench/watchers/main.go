// Watchers makes many Watch calls on this machine's containerd, as a controller does, and prints how many learned why it is down.
package main

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
)

func main() {
	calls := flag.Int("calls", 100, "how many calls to make")
	period := flag.Duration("period", 15*time.Second, "how long each call lasts")
	cause := flag.String("cause", "", "the words that a message has once the cause is known")
	flag.Parse()

	ctx, cancel := context.WithTimeout(context.Background(), *period)
	defer cancel()
	var informed atomic.Int32
	var group sync.WaitGroup
	for range *calls {
		group.Go(func() {
			learned := false
			for status := range readiness.Watch(ctx, "/run/containerd/containerd.sock") {
				learned = learned || strings.Contains(status.Message, *cause)
			}
			if learned {
				informed.Add(1)
			}
		})
	}
	group.Wait()
	fmt.Println(informed.Load())
}
