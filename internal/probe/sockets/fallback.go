package sockets

import (
	"context"
	"slices"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// withFallback probes a node over connections, and turns to its tools if it has nothing to bridge a connection with.
type withFallback struct {
	connections, tools Method
	noBridge           bool
}

func (f *withFallback) ProbeFirst(ctx context.Context, sockets []runtimes.Socket, found func(runtimes.Socket)) ([]probe.Result, error) {
	if !f.noBridge {
		results, err := f.connections.ProbeFirst(ctx, sockets, found)
		if !fault.Is(err, fault.NoBridge) {
			return results, err
		}
	}
	results, err := f.tools.ProbeFirst(ctx, sockets, found)
	// A node that has no tool either may still be provisioned with either, so both are tried again.
	noTool := slices.ContainsFunc(results, func(r probe.Result) bool { return fault.Has(r.Fault, fault.NoTool) })
	f.noBridge = !noTool
	return results, err
}

func (f *withFallback) Reset() {
	f.connections.Reset()
	f.tools.Reset()
}
