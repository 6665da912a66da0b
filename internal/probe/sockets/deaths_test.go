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
			var restarts restartCounter
			deaths := deathRecord{}
			for _, result := range c.results {
				deaths.observe(&result, restarts.observe(&result))
				time.Sleep(c.pause)
			}
			if deaths.hasDied(endpoint.Endpoint{}) != c.want {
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
