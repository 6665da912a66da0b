package target

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/probe/tools"
	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// commandCost is that of an attempt through commands, whose pipes take files too.
var commandCost = wait.Cost{Files: 4, Startup: wait.DialCost.Startup}

// shellNode is what ssh and container share: a node whose sockets are reached through commands.
type shellNode struct {
	*base
	// probes starts the probes' commands, and counts them.
	probes *countingShell
	bridge *node.Bridge
}

// newShellNode takes "" for a socket that is to be discovered.
func newShellNode(b *base, shell node.Shell, socket string, o *Options) shellNode {
	// A command has to outlive the longest silence of an attempt.
	idle := max(o.Timeouts.Max, probe.DefaultTimeouts.Max) + 5*time.Second
	crictlConfig := b.useNodeSockets(socket)
	probes := &countingShell{Shell: shell}
	bridge := &node.Bridge{Shell: probes, Config: crictlConfig, Idle: idle, Wake: b.wakeup.Wake}
	b.config.Route = bridge
	b.config.ThroughCommands = true
	b.config.Tools = &tools.Tools{Node: node.Through(probes), CrictlConfig: crictlConfig, API: b.subject.API, NetworkReady: o.NetworkReady, Concurrent: true}
	return shellNode{base: b, probes: probes, bridge: bridge}
}

func (n shellNode) Probe(ctx context.Context) probe.Result {
	result := n.base.Probe(ctx)
	result.Commands = int(n.probes.started.Load())
	// The endpoint's name does not say which socket was chosen, so the message has to.
	address := result.Socket.Address()
	if n.config.Discover && result.Fault != nil && !strings.Contains(result.Fault.Message, address) {
		result.Fault = result.Fault.WithMessage("at " + address + ", " + result.Fault.Message)
	}
	return result
}

// useNodeSockets chooses the named socket or, for "", kubeadm's. Without either, it chooses the one in the node's
// crictl.yaml and then the well-known ones. It returns the file that the node's scripts have to report for that.
func (b *base) useNodeSockets(socket string) *node.ConfigFile {
	if socket != "" {
		b.config.Sockets = sockets.Fixed(runtimes.Socket{Endpoint: endpoint.Endpoint{Scheme: endpoint.Unix, Path: socket}})
		return &node.ConfigFile{}
	}
	if b.kubeadmChooses {
		b.useKubeadmSockets("", "linux")
		return &node.ConfigFile{}
	}
	file := &node.ConfigFile{Path: "/etc/crictl.yaml"}
	parsed := ""
	candidates := discover.NodeSockets(b.subject.API, nil)
	b.config.Discover = true
	b.config.Sockets = func() []runtimes.Socket {
		if content := file.Content(); content != parsed {
			parsed = content
			candidates = discover.NodeSockets(b.subject.API, []byte(content))
		}
		return candidates
	}
	return file
}

type countingShell struct {
	node.Shell
	started atomic.Int64
}

func (s *countingShell) Start(ctx context.Context, argv []string) (node.Process, error) {
	s.started.Add(1)
	return s.Shell.Start(ctx, argv)
}
