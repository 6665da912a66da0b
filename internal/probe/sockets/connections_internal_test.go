package sockets

import (
	"context"
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// breaking is a connection that answers "ready", and is broken once it has given answersLeft of those.
type breaking struct {
	probe.Session
	answersLeft int
}

func (c *breaking) Probe(context.Context) probe.Result {
	c.answersLeft--
	return probe.Result{API: runtimes.CRI, Session: c}
}
func (c *breaking) Broken() bool { return c.answersLeft <= 0 }
func (c *breaking) Close()       {}

func TestABrokenConnectionProvesNothing(t *testing.T) {
	for when, answers := range map[string]int{"before the request": 0, "with the answer": 1} {
		c := &connections{config: &Config{}}
		c.keep("/x.sock", &breaking{answersLeft: answers})
		if result := c.probeAgain(t.Context(), "/x.sock"); result.Fault == nil || result.Fault.Kind != fault.HungUp || len(c.kept) != 0 {
			t.Errorf("broken %s: got %+v with %d kept, want a hang-up and none", when, result, len(c.kept))
		}
	}
}
