package sockets

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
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
		var h history
		for _, result := range c.results {
			h.observe(&result)
		}
		if h.restarts != c.want {
			t.Errorf("%s: counted %d restarts, want %d", name, h.restarts, c.want)
		}
	}
}

func TestWhatCountsAsADeath(t *testing.T) {
	answer := func(instance string) probe.Result { return probe.Result{API: "cri", Instance: instance} }
	failed := func(kind *fault.Kind, instance string) probe.Result {
		return probe.Result{Instance: instance}.Failed(kind, "oops")
	}
	missing := failed(fault.SocketMissing, "")
	for name, c := range map[string]struct {
		results []probe.Result
		pause   time.Duration
		want    bool
	}{
		"a clean start":                      {[]probe.Result{missing, answer("a")}, time.Minute, false},
		"a slow listen after the bind":       {[]probe.Result{failed(fault.SocketRefused, "a"), answer("a")}, time.Minute, false},
		"the same where no file is seen":     {[]probe.Result{missing, failed(fault.SocketRefused, ""), answer("a")}, time.Millisecond, false},
		"a port that refused":                {[]probe.Result{failed(fault.PortRefused, ""), answer("")}, time.Minute, false},
		"a forwarder with nothing behind":    {[]probe.Result{failed(fault.HungUp, "a"), answer("a")}, time.Minute, false},
		"a forwarded port":                   {[]probe.Result{failed(fault.HungUp, ""), answer("")}, time.Minute, false},
		"a silent start":                     {[]probe.Result{failed(fault.Silent, "a"), answer("b")}, time.Minute, false},
		"a dead daemon's socket":             {[]probe.Result{failed(fault.SocketRefused, "a"), missing, answer("b")}, 0, true},
		"one on a node":                      {[]probe.Result{failed(fault.SocketRefused, ""), answer("")}, 0, true},
		"one that came and stayed on a node": {[]probe.Result{missing, failed(fault.SocketRefused, ""), answer("")}, time.Second, true},
		"a death before the first answer":    {[]probe.Result{failed(fault.HungUp, "a"), answer("b")}, 0, true},
		"a restart on a port":                {[]probe.Result{answer(""), failed(fault.PortRefused, ""), answer(""), answer("")}, 0, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var h history
			for _, result := range c.results {
				h.observe(&result)
				time.Sleep(c.pause)
			}
			if h.died != c.want {
				t.Errorf("%s: having died should be %t", name, c.want)
			}
		})
	}
}

// refusesOnce is like "docker system dial-stdio" to a dead daemon, which is then started again.
type refusesOnce struct{ hasRefused bool }

func (m *refusesOnce) ProbeFirst(context.Context, []runtimes.Socket, func(runtimes.Socket)) ([]probe.Result, error) {
	if m.hasRefused {
		return []probe.Result{{API: runtimes.Docker}}, nil
	}
	m.hasRefused = true
	return nil, fault.Newf(fault.SocketRefused, "nothing listens")
}

func (*refusesOnce) Reset() {}

func TestADeathCountsWhereTheRouteChoosesTheDaemon(t *testing.T) {
	socket := runtimes.Socket{Endpoint: endpoint.Endpoint{Path: "/var/run/docker.sock"}}
	prober := New(&Config{Sockets: Fixed(socket), Tools: &refusesOnce{}})
	prober.Probe(t.Context())
	answer := prober.Probe(t.Context())
	if !prober.HasDied(answer.Socket) {
		t.Error("the dead daemon's socket was forgotten")
	}
}
