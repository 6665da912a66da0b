// Package runtimes is the one catalog of container runtimes.
package runtimes

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// The APIs, as package readiness spells them.
const (
	CRI        = "cri"
	Containerd = "containerd"
	Docker     = "docker"
)

// Socket is a place where a runtime may listen.
type Socket struct {
	endpoint.Endpoint
	// APIs are those that its usual owner serves. They only decide which protocol is tried first.
	APIs []string
}

var (
	servesCRI        = []string{CRI}
	servesContainerd = []string{CRI, Containerd}
	servesDocker     = []string{Docker}
)

func unixSocket(apis []string, path ...string) Socket {
	return Socket{endpoint.Endpoint{Scheme: endpoint.Unix, Path: filepath.ToSlash(filepath.Join(path...))}, apis}
}

func pipe(apis []string, name string) Socket {
	return Socket{endpoint.Endpoint{Scheme: endpoint.Pipe, Path: "//./pipe/" + name}, apis}
}

func systemSockets(root string) []Socket {
	return []Socket{
		unixSocket(servesContainerd, root, "/run/containerd/containerd.sock"),
		unixSocket(servesCRI, root, "/run/crio/crio.sock"),
		unixSocket(servesCRI, root, "/run/cri-dockerd.sock"),
		unixSocket(servesContainerd, root, "/run/k3s/containerd/containerd.sock"), // RKE2 too
		unixSocket(servesCRI, root, "/run/k3s/cri-dockerd/cri-dockerd.sock"),
		unixSocket(servesContainerd, root, "/run/k0s/containerd.sock"),
		unixSocket(servesContainerd, root, "/var/snap/microk8s/common/run/containerd.sock"),
		unixSocket(servesDocker, root, "/var/run/docker.sock"),
		unixSocket(servesDocker, root, "/run/podman/podman.sock"),
	}
}

func userSockets(root string) []Socket {
	runtimeDir := cmp.Or(getenv("XDG_RUNTIME_DIR"), filepath.Join(root, "/run/user", strconv.Itoa(os.Getuid())))
	sockets := []Socket{unixSocket(servesDocker, runtimeDir, "docker.sock")}
	if home, err := os.UserHomeDir(); err == nil {
		configDir := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		sockets = append(sockets,
			unixSocket(servesDocker, home, ".docker/run/docker.sock"),
			unixSocket(servesDocker, home, ".docker/desktop/docker.sock"),
			unixSocket(servesDocker, cmp.Or(getenv("COLIMA_HOME"), filepath.Join(home, ".colima")), "default/docker.sock"),
			unixSocket(servesDocker, configDir, "colima/default/docker.sock"),
			unixSocket(servesDocker, home, ".rd/docker.sock"),
			unixSocket(servesDocker, home, ".orbstack/run/docker.sock"),
			unixSocket(servesDocker, home, ".local/share/containers/podman/machine/podman.sock"))
	}
	return append(sockets, unixSocket(servesDocker, runtimeDir, "podman/podman.sock"))
}

// LocalSockets lists this machine's well-known sockets for api, CRI ones first. An empty api takes all.
// root goes before every system path.
func LocalSockets(root, api string) []Socket {
	if runtime.GOOS == "windows" {
		return serving(api, []Socket{
			pipe(servesContainerd, "containerd-containerd"),
			pipe(servesCRI, "cri-dockerd"),
			pipe(servesDocker, "docker_engine"),
			pipe(servesDocker, "dockerDesktopLinuxEngine"),
		})
	}
	// Every Docker goes before Podman, which is last in both lists.
	system := systemSockets(root)
	return serving(api, slices.Insert(system, len(system)-1, userSockets(root)...))
}

// NodeSockets is [LocalSockets] for another Linux machine, of whose users nothing is known.
func NodeSockets(api string) []Socket { return serving(api, systemSockets("")) }

// Addresses returns the address of each socket.
func Addresses(sockets []Socket) []string {
	addresses := make([]string, len(sockets))
	for i, s := range sockets {
		addresses[i] = s.Address()
	}
	return addresses
}

func serving(api string, sockets []Socket) []Socket {
	return slices.DeleteFunc(sockets, func(s Socket) bool { return api != "" && !slices.Contains(s.APIs, api) })
}

func getenv(name string) string { return endpoint.Trim(os.Getenv(name)) }
