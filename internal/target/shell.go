package target

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// throughShell reaches the sockets of a node on which commands can be started. The returned shell counts those of the probes.
func throughShell(shell node.Shell, socket, api string, timeouts probe.Timeouts, wake func()) (machine, node.Shell) {
	counted := &countingShell{Shell: shell}
	sockets, crictlConfig := nodeSockets(socket, api)
	// A command has to outlive the longest silence of an attempt.
	bridge := &node.Bridge{Shell: counted, Config: crictlConfig, Idle: max(timeouts.Max, 30*time.Second) + 5*time.Second, Wake: wake}
	return machine{
		place:      Place{Discovers: socket == "", Node: node.Through(shell)},
		probe:      probe.Config{Sockets: sockets, Route: bridge, ThroughCommands: true, Tools: node.Through(counted), CrictlConfig: crictlConfig},
		hooks:      Hooks{Commands: counted.started.Load},
		disconnect: bridge.Close,
	}, counted
}

// nodeSockets returns the named socket or, for "", the one in the node's crictl.yaml and then the well-known ones.
func nodeSockets(socket, api string) (func() []runtimes.Socket, *node.ConfigFile) {
	if socket != "" {
		return fixed(runtimes.Socket{Endpoint: endpoint.Endpoint{Scheme: endpoint.Unix, Path: socket}}), &node.ConfigFile{}
	}
	config, parsed, sockets := &node.ConfigFile{Path: "/etc/crictl.yaml"}, "", discover.NodeSockets(api, nil)
	return func() []runtimes.Socket {
		if content := config.Content(); content != parsed {
			parsed, sockets = content, discover.NodeSockets(api, []byte(content))
		}
		return sockets
	}, config
}

type countingShell struct {
	node.Shell
	started atomic.Int64
}

func (s *countingShell) Start(ctx context.Context, argv []string) (node.Process, error) {
	s.started.Add(1)
	return s.Shell.Start(ctx, argv)
}
