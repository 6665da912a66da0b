package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/test/lab"
)

// sandboxes returns their IDs. Without a config, crictl would add a warning.
func sandboxes(t *testing.T, d *lab.Daemon) string {
	return lab.Run(t, d.Crictl("--config", os.DevNull, "--timeout", "1m", "pods", "--quiet")...)
}

func TestPodsLeaveNothingBehind(t *testing.T) {
	for _, release := range []string{lab.Containerd1, lab.Containerd2} {
		t.Run(release, func(t *testing.T) {
			d := lab.StartPodContainerd(t, release)
			// The first pod unpacks the image and makes the runtime's parent cgroup, which both stay.
			began := time.Now()
			lab.Must(t, readiness.WaitForRuntime(lab.Context(t), d.Endpoint(), readiness.WithTestPod()))
			usual := time.Since(began)
			before := d.PodHoldings()

			random := rand.New(rand.NewPCG(1, 1))
			cancelled := 0
			for i := range scaled(200) {
				ctx, cancel := context.WithCancel(lab.Context(t))
				if i%2 == 0 {
					time.AfterFunc(time.Duration(random.Int64N(int64(usual))), cancel)
				}
				err := readiness.WaitForRuntime(ctx, d.Endpoint(), readiness.WithTestPod())
				if ctx.Err() != nil {
					cancelled++
				} else {
					lab.Must(t, err)
				}
				cancel()
				// The next wait would remove what this one has left.
				if left := sandboxes(t, d); left != "" {
					t.Fatalf("wait %d left the sandbox %s: %v", i, left, err)
				}
			}
			t.Logf("%d waits, of which %d were cancelled", scaled(200), cancelled)

			lab.Eventually(t, func() string {
				if added := slices.DeleteFunc(d.PodHoldings(), func(line string) bool { return slices.Contains(before, line) }); len(added) > 0 {
					return fmt.Sprintf("the pods left %d things, among them:\n%s", len(added), strings.Join(added[:min(len(added), 20)], "\n"))
				}
				return ""
			})
		})
	}
}
