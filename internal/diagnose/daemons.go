package diagnose

import (
	"path"
	"regexp"
	"strings"

	"github.com/runtimewait/runtimewait/internal/text"
)

// daemon is a runtime as its packages install it.
type daemon struct {
	name       string
	socket     string // its default socket
	userSocket string // the same for a user's own daemon, below /run/user/UID
	services   []string
	socketUnit string
	process    string // its process's name, if that tells it from the others
	configs    string // shell patterns
	logFile    string // where a supervisor puts the runtime's log
	// addresses returns what a service listens on in place of its default socket, given its arguments and config.
	// It is "none" for a supervisor that does not run this runtime.
	addresses func(settings string) []string
}

const (
	k3sSocket  = "/run/k3s/containerd/containerd.sock"
	k3sConfigs = "/etc/rancher/k3s/config.yaml /etc/rancher/k3s/config.yaml.d/*.yaml"
	k3sDocker  = `--docker(?:=true)?\s|(?m:^docker: *"?true)`
)

var daemons = []daemon{{
	name: "containerd", socket: "/run/containerd/containerd.sock", services: []string{"containerd.service"}, process: "containerd",
	configs:   "/etc/containerd/config.toml",
	addresses: lastOf(`\s(?:-a|--address)[= ]([^\s"']+)`, `(?m)^\s*\[.*\bgrpc["']?\].*\n(?:\s*[^\s\[].*\n)*?\s*address *= *["']([^"']+)`),
}, {
	name: "CRI-O", socket: "/run/crio/crio.sock", services: []string{"crio.service"}, process: "crio",
	configs:   "/etc/crio/crio.conf /etc/crio/crio.conf.d/*",
	addresses: lastOf(`--listen[= ]([^\s"']+)`, `(?m)^\s*listen *= *["']([^"']+)`),
}, {
	name: "cri-dockerd", socket: "/run/cri-dockerd.sock", services: []string{"cri-docker.service"}, process: "cri-dockerd",
	socketUnit: "cri-docker.socket",
	addresses:  lastOf(`--container-runtime-endpoint[= ]([^\s"']+)`),
}, {
	name: "k3s", socket: k3sSocket, services: []string{"k3s.service", "k3s-agent.service"},
	configs: k3sConfigs, logFile: "/var/lib/rancher/k3s/agent/containerd/containerd.log",
	addresses: noneIf(true, `container-runtime-endpoint|`+k3sDocker),
}, {
	name: "RKE2", socket: k3sSocket, services: []string{"rke2-server.service", "rke2-agent.service"},
	configs: "/etc/rancher/rke2/config.yaml /etc/rancher/rke2/config.yaml.d/*.yaml", logFile: "/var/lib/rancher/rke2/agent/containerd/containerd.log",
	addresses: noneIf(true, `container-runtime-endpoint`),
}, {
	name: "k3s", socket: "/run/k3s/cri-dockerd/cri-dockerd.sock", services: []string{"k3s.service", "k3s-agent.service"},
	configs:   k3sConfigs,
	addresses: noneIf(false, k3sDocker),
}, {
	name: "k0s", socket: "/run/k0s/containerd.sock", services: []string{"k0sworker.service"},
	addresses: noneIf(true, `--cri-socket`),
}, {
	name: "k0s", socket: "/run/k0s/containerd.sock", services: []string{"k0scontroller.service"},
	addresses: func(settings string) []string {
		return append(k0sWorker(settings), k0sOwnRuntime(settings)...)
	},
}, {
	name: "MicroK8s", socket: "/var/snap/microk8s/common/run/containerd.sock", services: []string{"snap.microk8s.daemon-containerd.service"},
	configs:   "/var/snap/microk8s/current/args/containerd",
	addresses: lastOf(`--address[= ](/\S+)`),
}, {
	name: "Docker", socket: "/run/docker.sock", userSocket: "docker.sock", process: "dockerd",
	services: []string{"docker.service", "snap.docker.dockerd.service"}, socketUnit: "docker.socket",
	configs:   "/etc/docker/daemon.json",
	addresses: dockerHosts,
}, {
	name: "Podman", socket: "/run/podman/podman.sock", userSocket: "podman/podman.sock",
	services: []string{"podman.service"}, socketUnit: "podman.socket",
	addresses: lastOf(`\s((?:unix|tcp):\S+)`),
}}

var (
	k0sWorker     = noneIf(false, `--(?:enable-worker|single)(?:=true)?\s`)
	k0sOwnRuntime = noneIf(true, `--cri-socket`)

	dockerHostSettings = text.Pattern(`[\s"'=](?:-H|--host)[= ]?([^\s"']+)|"hosts"\s*:\s*\[([^\]]*)`)
	userDirectory      = text.Pattern(`^/run/user/\d+/`)
)

// lastOf finds an address with the first expression that matches. Of its matches the last wins, as a drop-in does.
func lastOf(exprs ...string) func(string) []string {
	var patterns []func() *regexp.Regexp
	for _, expr := range exprs {
		patterns = append(patterns, text.Pattern(expr))
	}
	return func(settings string) []string {
		for _, pattern := range patterns {
			if all := pattern().FindAllStringSubmatch(settings, -1); all != nil {
				return all[len(all)-1][1:]
			}
		}
		return nil
	}
}

// noneIf is for a supervisor, which a setting can make use a runtime other than its own.
func noneIf(matches bool, expr string) func(string) []string {
	pattern := text.Pattern(expr)
	return func(settings string) []string {
		if pattern().MatchString(settings) == matches {
			return []string{"none"}
		}
		return nil
	}
}

func dockerHosts(settings string) []string {
	var hosts []string
	for _, match := range dockerHostSettings().FindAllStringSubmatch(settings, -1) {
		hosts = append(hosts, strings.FieldsFunc(match[1]+match[2], func(r rune) bool { return strings.ContainsRune("\", \t\n", r) })...)
	}
	return hosts
}

// canonical spells a socket's path or unix:// address one way.
func canonical(address string) string {
	address = path.Clean(strings.TrimPrefix(address, "unix:"))
	if rest, found := strings.CutPrefix(address, "/var/run/"); found {
		return "/run/" + rest
	}
	return address
}

func (d daemon) usuallyOwns(socket string) bool {
	socket = canonical(socket)
	if dir := userDirectory().FindString(socket); dir != "" {
		return socket == dir+d.userSocket
	}
	return socket == d.socket
}

// scopeOf returns the systemd instance that would own a socket.
func scopeOf(socket string) scope {
	if userDirectory().MatchString(canonical(socket)) {
		return user
	}
	return system
}
