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
	settings := r.useNodeSockets(socket, choice)
	counted := countingShell{shell, r.commands}
	bridge := &node.Bridge{Shell: counted, Settings: settings, Idle: idle, Wake: r.config.Wake}
	r.config.Route = bridge
	r.config.ThroughCommands = true
	r.config.Tools = &tools.Tools{Node: node.Through(counted), Settings: settings, API: r.subject.API, NetworkReady: r.options.NetworkReady, Concurrent: true}
	r.annotations = append(r.annotations, func(result *probe.Result) {
		// The endpoint's name does not say which socket was chosen, so the message has to.
		address := result.Socket.Address()
		if socket == "" && result.Fault != nil && !strings.Contains(result.Fault.Message, address) {
			result.Fault = result.Fault.WithMessage("at " + address + ", " + result.Fault.Message)
		}
	})
	return bridge
}

// useNodeSockets chooses the named socket, or else kubeadm's, or else the one that the node's settings name, or else the
// well-known ones. It returns the settings that the node's scripts have to report for that.
func (r *route) useNodeSockets(socket string, choice discover.Choice) *node.Settings {
	if socket != "" {
		choice.Named = &discover.Setting{Endpoint: endpoint.Endpoint{Scheme: endpoint.Unix, Path: socket}}
	}
	if choice.Named != nil || choice.Sockets != nil {
		r.config.Sockets = sockets.Fixed(choice.Candidates()...)
		r.config.OnlyOne = choice.OnlyOne
		return &node.Settings{}
	}

	settings := &node.Settings{CrictlPath: discover.NodeCrictlConfig}
	var parsed discover.NodeSettings
	onNode := discover.OnNode(choice.API, parsed)
	r.config.Sockets = func() []runtimes.Socket {
		if latest := settings.Latest(); latest != parsed {
			parsed = latest
			onNode = discover.OnNode(choice.API, latest)
		}
		return onNode.Candidates()
	}
	r.annotations = append(r.annotations, func(result *probe.Result) {
		*result = result.Requiring(onNode.API)
		wasReached := result.Socket.Address() != "" || result.Missing != nil
		if wasReached && onNode.Problem != nil {
			*result = probe.Result{Fault: onNode.Problem}
		}
		if result.Fault == nil || !wasReached {
			return
		}
		note := passedOver(onNode.PassedOver)
		if onNode.Named != nil {
			note = " (" + onNode.Named.Source + " names that socket)"
		}
		result.Fault = result.Fault.WithMessage(result.Fault.Message + note)
	})
	return settings
}

type countingShell struct {
	node.Shell
	started *atomic.Int64
}

func (s countingShell) Start(ctx context.Context, argv []string) (node.Process, error) {
	s.started.Add(1)
	return s.Shell.Start(ctx, argv)
}
