package target

import (
	"time"

	"github.com/runtimewait/runtimewait/internal/callback"
	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
)

// Options are the caller's choices of what to probe and how to get there.
type Options struct {
	API          string // empty to detect
	NetworkReady bool
	TestPod      bool
	StableFor    time.Duration
	// UntilReady says that the call waits. Otherwise it reports what it sees.
	UntilReady bool
	// FollowRestarts is for a caller that has to notice every restart.
	FollowRestarts bool
	Timeouts       probe.Timeouts

	TLS          *dial.TLS
	Dialer       dial.Func
	Exec         node.ExecFunc
	ExecNode     string
	DockerClient dial.DockerClient
	// Relay takes a panic in one of the caller's functions.
	Relay *callback.Relay

	// Next is what the next command will use. It decides what an endpoint and the API leave open.
	Next discover.Choice
	// ReadNext, if set, finds that out again. It may block.
	ReadNext func() discover.Choice
	// NextRunsOnNodes says that Next is also about the endpoints that are other machines.
	NextRunsOnNodes bool
	// Contradiction is from [Options.FindContradiction]. A ready status has to admit it.
	Contradiction string

	// Root goes before this machine's system paths. It is "" outside tests.
	Root string
	// Env is this process's as the call began, whatever a wrapper gives the next command.
	Env discover.Env
	// ThisMachine runs commands and reads files here. It is nil outside tests.
	ThisMachine node.Node
	// ForCommand says that hints are for users of the runtimewait command.
	ForCommand bool
}

func (o *Options) hasCustomTransport() bool { return o.Dialer != nil || o.Exec != nil }
