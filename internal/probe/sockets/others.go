package sockets

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// This file has the two cases in which a ready runtime is not enough, because of another socket.

// accepted reports whether something took the probe's connection.
func accepted(r probe.Result) bool {
	if fault.Has(r.Fault, fault.HungUp) {
		return r.Instance != "" // a caller's dialer may hang up where there is no socket
	}
	return r.Answered() || fault.Has(r.Fault, fault.Silent, fault.ServerError, fault.UnknownServer, fault.UnknownGRPCServer)
}

// requireOnlyOne fails a result if another of the sockets accepts connections too. kubeadm then refuses, whatever they serve.
func (p *Prober) requireOnlyOne(ctx context.Context, sockets []runtimes.Socket, result probe.Result) probe.Result {
	others := slices.DeleteFunc(slices.Clone(sockets), func(s runtimes.Socket) bool { return s.Endpoint == result.Socket })
	other, found := p.findAmong(ctx, others, accepted)
	switch {
	case !found:
		p.suspect(runtimes.Socket{Endpoint: result.Socket})
		return result
	case !accepted(other):
		return other
	}
	// The order is the catalog's, so that the text stays the same whichever of them is ready.
	both := slices.DeleteFunc(slices.Clone(sockets), func(s runtimes.Socket) bool { return s.Endpoint != result.Socket && s.Endpoint != other.Socket })
	return probe.Result{}.Failed(fault.SeveralRuntimes, "both %s and %s accept connections, and kubeadm refuses to choose between them", both[0], both[1])
}

// awaitDocker holds a ready result back while Docker is starting, as at a boot. Nothing says which of the two is needed.
func (p *Prober) awaitDocker(ctx context.Context, sockets []runtimes.Socket, ready probe.Result) probe.Result {
	const fresh = 100 * time.Millisecond
	began := time.Now()
	docker, found := p.findAmong(ctx, p.config.AlsoAwaited, func(r probe.Result) bool { return !r.Ready() && isStarting(r) })
	if found {
		note := fmt.Sprintf(" (%s is ready at %s, but nothing says that Docker is not needed: if it is not, choose an API)", ready.Title(), ready.Socket)
		docker.Fault = docker.Fault.WithMessage(docker.Fault.Message + note)
		return docker
	}
	if time.Since(began) <= fresh {
		p.suspect(runtimes.Socket{Endpoint: ready.Socket})
		return ready
	}
	// The other runtime may have stopped while Docker was silent.
	again := p.probe(ctx, sockets)
	again.Unbroken = again.Unbroken && ready.Unbroken
	return again
}

// findAmong returns the first result that matches, or the failure that kept it from being known.
func (p *Prober) findAmong(ctx context.Context, sockets []runtimes.Socket, matches func(probe.Result) bool) (result probe.Result, found bool) {
	for len(sockets) > 0 {
		results, err := p.method.ProbeFirst(ctx, sockets, p.suspect)
		if err != nil {
			return probe.Failure(err), true
		}
		for i, result := range results {
			result.Socket = sockets[i].Endpoint
			// Through a caller's ssh client a missing socket is unreachable too, but then in time.
			ranOutOfTime := fault.Has(result.Fault, fault.Unreachable) && dial.Expired(ctx)
			if matches(result) || ranOutOfTime {
				return result, true
			}
		}
		sockets = sockets[len(results):]
	}
	return probe.Result{}, false
}
