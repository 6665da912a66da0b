package main

import (
	"cmp"
	"runtime/debug"
)

const helpHead = `Wait until a container runtime can be used, or say why it cannot.

Usage:
  runtimewait [flags] [ENDPOINT...] [-- COMMAND [ARG...]]

Examples:
  sudo runtimewait -- kubeadm init        run kubeadm once its runtime is ready
  runtimewait -- docker build .           the same for docker
  runtimewait --api docker -- make test   name the API for any other command
  runtimewait --api cri --preflight       wait, then look for misconfigurations
  runtimewait -t 2m tcp://docker:2376     wait for docker:dind
  runtimewait --api cri container://kind-control-plane container://kind-worker
  runtimewait --once --json 'ssh://admin@node1?sudo'

If COMMAND is kubeadm, crictl, ctr, docker, docker-compose, kind, k3d or podman,
the wait is for the runtime that it will use.

Endpoints (several are awaited together):
  auto (the default)                        from COMMAND, the settings, or the
                                            well-known sockets
  /path, ./path, unix:///path               a socket
  npipe:////./pipe/NAME                     a Windows pipe
  tcp://HOST:PORT, http://..., https://...  with Docker's TLS variables
  container://NAME[/socket]                 inside a kind, CAPD or k3d node
  ssh://[USER@]HOST[:PORT][/socket][?sudo]  through the system's ssh

Flags:
`

const helpTail = `
Exit codes:
  0 ready   1 not ready   2 bad usage   3 preflight failed   124 timed out
  126 COMMAND cannot run   127 COMMAND not found   128+N signal N
`

func helpText() string {
	const width = 80
	flags, _ := newFlagSet()
	return helpHead + flags.FlagUsagesWrapped(width) + helpTail
}

// version is set by make dist. Otherwise the module's version counts, which go install records.
var version string

func buildVersion() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(version, module, "(devel)")
}
