package target

import (
	"time"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/node/ssh"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/wait"
)

// loginCost counts five files for each ssh process. A login has up to three of those, and a watchdog.
var loginCost = wait.Cost{Files: 20, Startup: 500 * time.Millisecond}

// sshHost is a machine that the system's ssh reaches.
type sshHost struct {
	shellNode
	shell *ssh.Shell
	// forDockerCLI says that the host is from DOCKER_HOST or a Docker context.
	forDockerCLI bool
}

func newSSH(b *base, s discover.Setting, o *Options) *sshHost {
	shell := &ssh.Shell{Host: s.Endpoint}
	t := &sshHost{shellNode: newShellNode(b, shell, s.Endpoint.Path, o), shell: shell, forDockerCLI: s.ForDockerCLI}
	if s.ForDockerCLI {
		route := &ssh.DockerStdio{Shell: t.probes, Socket: s.Endpoint.Path}
		if o.DockerCLI == nil {
			route.Fallback = t.bridge
		}
		b.config.Route = route
	}
	return t
}

func (t *sshHost) Host() *Host {
	machine := t.shell.Host
	machine.Path = ""
	return &Host{Node: node.Through(t.shell), Name: machine.String(), Unique: true, NeedsLogin: true}
}

func (*sshHost) Cost() wait.Cost { return loginCost }

func (t *sshHost) ClientAPIVersion() string {
	if t.forDockerCLI {
		return discover.DockerAPIVersion()
	}
	return ""
}

func (t *sshHost) link() probe.Link { return t.shell }

func (t *sshHost) disconnect() {
	t.bridge.Reset()
	t.shell.Logout()
}
