package target

import (
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/node/ssh"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// loginCost counts five files for each ssh process. A login has up to three of those, and a watchdog.
var loginCost = wait.Cost{Files: 20, Login: true}

// useSSH is for a machine that the system's ssh reaches.
func (r *route) useSSH(s discover.Setting, choice discover.Choice) {
	shell := &ssh.Shell{Host: s.Endpoint}
	onNode := choice
	if choice.Named != nil && choice.Named.Endpoint.Scheme == endpoint.SSH { // it names the machine, and no socket on it
		onNode = discover.Choice{API: choice.API}
	}
	bridge := r.useShell(shell, s.Endpoint.Path, onNode)
	if s.ForDockerCLI {
		stdio := &ssh.DockerStdio{Shell: bridge.Shell, Socket: s.Endpoint.Path}
		// The docker CLI has no other way in, so before it no other may be ready.
		if choice.Program == "" {
			stdio.Fallback = bridge
		}
		r.config.Route = stdio
		r.clientAPIVersion = choice.Env.DockerAPIVersion()
	}

	machine := s.Endpoint
	machine.Path = ""
	r.host = &Host{Node: node.Through(shell), Name: machine.String(), Unique: true, NeedsLogin: true}
	r.cost = loginCost
	r.login = shell
	r.disconnect = func() {
		bridge.Reset()
		shell.Logout()
	}
}
