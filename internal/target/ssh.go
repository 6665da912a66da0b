package target

import (
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/node"
)

func ssh(s discover.Setting, o Options, wake func()) machine {
	host := &node.SSH{Host: s.Endpoint}
	m, shell := throughShell(host, s.Endpoint.Path, s.API, o.Timeouts, wake)
	if s.ForDockerCLI {
		m.probe.Route = &node.DockerStdio{Shell: shell, Socket: s.Endpoint.Path, Fallback: m.probe.Route}
		m.place.ClientAPIVersion = discover.DockerAPIVersion()
	}
	closeBridge := m.disconnect
	m.place.Logins, m.link, m.disconnect = true, host, func() {
		closeBridge()
		host.Logout()
	}
	return m
}
