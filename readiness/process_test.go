//go:build unix

package readiness_test

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
	"github.com/runtimewait/runtimewait/readiness"
	"github.com/runtimewait/runtimewait/readiness/readinesstest"
)

// These tests are about what all the calls of a process share.

func TestAWaitForAMissingSocketRunsOnAFakeClock(t *testing.T) {
	t.Parallel()
	missing := testenv.Dir(t) + "/x.sock"
	// A wait outside the bubble has the process's inotify instance open.
	startWait(t, missing).reaches(readiness.ReasonSocketMissing)
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		fails(t, waitForRuntime(patient(t), missing), readiness.ReasonSocketMissing)
		if took := time.Since(began); took != patience {
			t.Errorf("the wait took %s on the fake clock, want %s", took, patience)
		}
	})
}

func TestWatchesOfOneNodeShareADiagnosis(t *testing.T) {
	t.Parallel()
	const watches = 30
	n := readinesstest.StartNode(t, nodeBehavior{Runtime: behavior{StartAfter: time.Hour}})
	ctx, cancel := context.WithCancel(patient(t))
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	for range watches {
		watching.Go(func() {
			_ = slices.Collect(watchRuntime(ctx, n.Endpoint(), readiness.WithDockerClient(n), unhurried))
		})
	}
	for runsOf(n, node.ServiceScript) == 0 && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	time.Sleep(time.Second) // every watch is due by now
	if runs := runsOf(n, node.ServiceScript); runs == 0 || runs > watches/3 {
		t.Errorf("%d watches ran %d diagnoses, want a few", watches, runs)
	}
}

func TestATouchOfTheSocketIsNoRestart(t *testing.T) {
	t.Parallel()
	for _, api := range []readiness.API{readiness.Containerd, readiness.Docker} {
		endpoint := simulate(t, api, behavior{})
		touch := func(readiness.Status) { must(t, os.Chtimes(pathOf(endpoint), time.Now(), time.Now().Add(-time.Hour))) }
		statuses, err := waitForAll(patient(t), []string{endpoint}, readiness.WithStableFor(200*time.Millisecond), readiness.WithProgress(touch), unhurried)
		if err != nil || statuses[0].Restarts != 0 {
			t.Errorf("%s: got %d restarts and %v", api, statuses[0].Restarts, err)
		}
	}
}
