package sockets

import (
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
)

func TestWhatCountsAsARestart(t *testing.T) {
	a, b := probe.Result{API: "cri", Instance: "a"}, probe.Result{API: "cri", Instance: "b"}
	failed := func(kind *fault.Kind) probe.Result { return probe.Result{}.Failed(kind, "oops") }
	for name, c := range map[string]struct {
		results []probe.Result
		want    int
	}{
		"the first start":            {[]probe.Result{failed(fault.SocketMissing), a}, 0},
		"a stop":                     {[]probe.Result{a, failed(fault.SocketMissing)}, 0},
		"a silence":                  {[]probe.Result{a, failed(fault.Silent), a}, 0},
		"a link that dropped":        {[]probe.Result{a, failed(fault.Unreachable), a}, 0},
		"a socket that was touched":  {[]probe.Result{a, {API: "cri", Instance: "b", Unbroken: true}}, 0},
		"a stop and a start":         {[]probe.Result{a, failed(fault.SocketMissing), failed(fault.SocketRefused), failed(fault.Silent), b, b}, 1},
		"a hang-up on a kept socket": {[]probe.Result{a, {API: "cri", Instance: "a", AfterHangUp: true}}, 1},
		"two new sockets":            {[]probe.Result{a, b, a}, 2},
	} {
		var counter restartCounter
		for _, result := range c.results {
			counter.observe(&result)
		}
		if counter.count != c.want {
			t.Errorf("%s: counted %d restarts, want %d", name, counter.count, c.want)
		}
	}
}
