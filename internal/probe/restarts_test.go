package probe

import (
	"testing"

	"github.com/runtimewait/runtimewait/internal/fault"
)

func TestWhatCountsAsARestart(t *testing.T) {
	a, b := Result{API: "cri", instance: "a"}, Result{API: "cri", instance: "b"}
	failed := func(kind *fault.Kind) Result { return Result{}.Failed(kind, "oops") }
	for name, c := range map[string]struct {
		results []Result
		want    int
	}{
		"the first start":            {[]Result{failed(fault.SocketMissing), a}, 0},
		"a stop":                     {[]Result{a, failed(fault.SocketMissing)}, 0},
		"a silence":                  {[]Result{a, failed(fault.Silent), a}, 0},
		"a link that dropped":        {[]Result{a, failed(fault.Unreachable), a}, 0},
		"a socket that was touched":  {[]Result{a, {API: "cri", instance: "b", unbroken: true}}, 0},
		"a stop and a start":         {[]Result{a, failed(fault.SocketMissing), failed(fault.SocketRefused), failed(fault.Silent), b, b}, 1},
		"a hang-up on a kept socket": {[]Result{a, {API: "cri", instance: "a", afterHangUp: true}}, 1},
		"two new sockets":            {[]Result{a, b, a}, 2},
	} {
		var counter restartCounter
		for _, result := range c.results {
			counter.observe(result)
		}
		if counter.count != c.want {
			t.Errorf("%s: counted %d restarts, want %d", name, counter.count, c.want)
		}
	}
}
