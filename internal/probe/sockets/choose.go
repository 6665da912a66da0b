package sockets

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// withFirst returns sockets with the given one moved to the front, if it is among them.
func withFirst(sockets []runtimes.Socket, first endpoint.Endpoint) []runtimes.Socket {
	i := slices.IndexFunc(sockets, func(s runtimes.Socket) bool { return s.Endpoint == first })
	if i <= 0 {
		return sockets
	}
	return slices.Concat(sockets[i:i+1], sockets[:i], sockets[i+1:])
}

func isMissing(r probe.Result) bool { return r.Fault.Kind == fault.SocketMissing }

func isStarting(r probe.Result) bool {
	switch r.Fault.Kind.Reason {
	case fault.ReasonNoAnswer, fault.ReasonInitializing, fault.ReasonServerError, fault.ReasonRuntimeNotReady, fault.ReasonNetworkNotReady:
		return true
	}
	return false
}

// chooseAmongFailures picks the result to report when none of the well-known sockets is ready or starting.
func (p *Prober) chooseAmongFailures(sockets []runtimes.Socket, tried []probe.Result) probe.Result {
	// Giving up early needs every socket that exists to have a permanent fault, so any other fault goes first.
	chosen := slices.IndexFunc(tried, func(r probe.Result) bool { return !isMissing(r) && !r.Fault.Kind.Permanent() })
	if chosen < 0 {
		chosen = slices.IndexFunc(tried, func(r probe.Result) bool { return !isMissing(r) })
	}
	if chosen >= 0 {
		return p.choose(tried, tried[chosen])
	}
	p.suspects.Store(&sockets)
	missing := runtimes.Addresses(sockets)
	cause := &fs.PathError{Op: "stat", Path: strings.Join(missing, ", "), Err: fs.ErrNotExist}
	// Another runtime's socket may well exist, so the message says which were looked for.
	const few = 3
	message := "none of the well-known sockets exists"
	if len(missing) <= few {
		message = "none of these sockets exists: " + cause.Path
	} else if p.config.API != "" {
		message += " for the " + p.config.API + " API"
	}
	return probe.Result{Fault: fault.Wrapf(fault.NoWellKnownSocket, cause, "%s", message), Missing: missing}
}

// choose returns chosen with what else was tried added to it.
func (p *Prober) choose(tried []probe.Result, chosen probe.Result) probe.Result {
	p.suspect(runtimes.Socket{Endpoint: chosen.Socket})
	var others []string
	for _, r := range tried {
		switch {
		case isMissing(r):
			chosen.Missing = append(chosen.Missing, r.Socket.Address())
		case r.Socket != chosen.Socket:
			others = append(others, r.Socket.Address()+": "+string(r.Fault.Kind.Reason))
		}
	}
	if others != nil {
		chosen.Fault = chosen.Fault.WithMessage(chosen.Fault.Message + " (also tried " + strings.Join(others, "; ") + ")")
	}
	return chosen
}
