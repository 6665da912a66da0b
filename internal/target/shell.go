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
var commandCost = wait.Cost{Files: 4}

// useShell is what ssh and container share: a node whose sockets are reached through commands.
// socket is "" if the endpoint names none.
func (r *route) useShell(shell node.Shell, socket string, choice discover.Choice) *node.Bridge {
	// A command has to outlive the longest silence of an attempt.
	idle := max(r.options.Timeouts.Max, probe.DefaultTimeouts.Max) + 5*time.Second
	crictlConfig := r.useNodeSockets(socket, choice)
	counted := &countingShell{Shell: shell}
	bridge := &node.Bridge{Shell: counted, Config: crictlConfig, Idle: idle, Wake: r.config.Wake}
	r.config.Route = bridge
	r.config.ThroughCommands = true
	r.config.Tools = &tools.Tools{Node: node.Through(counted), CrictlConfig: crictlConfig, API: r.subject.API, NetworkReady: r.options.NetworkReady, Concurrent: true}
	r.alsoAnnotate(func(result *probe.Result) {
		result.Commands = int(counted.started.Load())
		// The endpoint's name does not say which socket was chosen, so the message has to.
		address := result.Socket.Address()
		if socket == "" && result.Fault != nil && !strings.Contains(result.Fault.Message, address) {
			result.Fault = result.Fault.WithMessage("at " + address + ", " + result.Fault.Message)
		}
	})
	return bridge
}

// useNodeSockets chooses the named socket, or else kubeadm's, or else the one in the node's crictl.yaml, or else the
// well-known ones. It returns the file that the node's scripts have to report for that.
func (r *route) useNodeSockets(socket string, choice discover.Choice) *node.ConfigFile {
	if socket != "" {
		choice.Named = &discover.Setting{Endpoint: endpoint.Endpoint{Scheme: endpoint.Unix, Path: socket}}
	}
	if choice.Named != nil || choice.Sockets != nil {
		r.config.Sockets = sockets.Fixed(choice.Candidates()...)
		r.config.OnlyOne = choice.OnlyOne
		return &node.ConfigFile{}
	}

	file := &node.ConfigFile{Path: discover.NodeCrictlConfig}
	var parsed node.Config
	onNode := discover.OnNode(choice.API, nil, false)
	r.config.Sockets = func() []runtimes.Socket {
		if latest := file.Latest(); latest != parsed {
			parsed = latest
			onNode = discover.OnNode(choice.API, []byte(latest.Content), latest.Forbidden)
		}
		return onNode.Candidates()
	}
	r.alsoAnnotate(func(result *probe.Result) {
		*result = result.Requiring(onNode.API)
		if result.Fault == nil || result.Socket.Address() == "" && result.Missing == nil {
			return // it is ready, or the node was not reached
		}
		note := passedOver(onNode.PassedOver)
		if onNode.Named != nil {
			note = " (" + onNode.Named.Source + " names that socket)"
		}
		result.Fault = result.Fault.WithMessage(result.Fault.Message + note)
	})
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
