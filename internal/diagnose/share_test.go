package diagnose

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/node"
)

// slowNode counts the scripts that it runs, each of which takes a second.
type slowNode struct {
	mu                  sync.Mutex
	runs, running, most int
}

func (n *slowNode) run(ctx context.Context, _ ...string) (node.Output, error) {
	n.mu.Lock()
	n.runs++
	n.running++
	n.most = max(n.most, n.running)
	n.mu.Unlock()
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.running--
	return node.Output{Stdout: "evidence"}, ctx.Err()
}

func TestCallsShareAnInspectionOnlyAtANodeThatIsKnownToBeTheSame(t *testing.T) {
	const calls = 100
	for unique, want := range map[bool]int{true: 1, false: calls} {
		synctest.Test(t, func(t *testing.T) {
			machine := new(slowNode)
			config := &Config{Node: node.Remote(machine.run), Unique: unique}
			shared := joinNode("node")
			defer shared.leave()
			var looking sync.WaitGroup
			for range calls {
				looking.Go(func() {
					if l := shared.inspect(t.Context(), config, []string{"/x.sock"}, "", time.Time{}); l.stdout != "evidence" {
						t.Errorf("a call got %q", l.stdout)
					}
				})
			}
			looking.Wait()
			if machine.runs != want || machine.most > maxInspections {
				t.Errorf("with Unique %t: %d runs and %d at once, want %d and at most %d", unique, machine.runs, machine.most, want, maxInspections)
			}
		})
	}
}

func TestAnInspectionIsNotSharedIfItIsStaleOrWasCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := new(slowNode)
		config := &Config{Node: node.Remote(machine.run), Unique: true}
		shared := joinNode("node")
		defer shared.leave()
		brief, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		go shared.inspect(brief, config, []string{"/x.sock"}, "", time.Time{})
		synctest.Wait()
		if l := shared.inspect(t.Context(), config, []string{"/x.sock"}, "", time.Time{}); l.cutShort || machine.runs != 2 {
			t.Errorf("after the first call ended, the second got %+v from %d runs", l, machine.runs)
		}
		shared.inspect(t.Context(), config, []string{"/x.sock"}, "", time.Now())
		if machine.runs != 3 {
			t.Error("an inspection from before the trouble was used")
		}
	})
}
