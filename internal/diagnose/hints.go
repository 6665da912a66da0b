package diagnose

import (
	"slices"
	"strings"
)

// StartHint says how to start a socket's usual owner, for when the node was not consulted.
// goos is the node's, and socket is "" if none was named or found.
func StartHint(goos, socket string) string { return hintsFor(goos, socket).start }

// LogHint is [StartHint] for reading that owner's log.
func LogHint(goos, socket string) string { return hintsFor(goos, socket).log }

type hints struct{ start, log string }

func newHints(name, start, log string) hints {
	return hints{"start " + name + " (" + start + ")", "read " + name + "'s log (" + log + ")"}
}

var (
	dockerDesktop = newHints("Docker Desktop", "docker desktop start", "docker desktop logs")
	podmanMachine = newHints("the Podman machine", "podman machine start", "podman machine ssh journalctl")
)

// byPath has the owners that a part of the path gives away, in lower case and with forward slashes.
var byPath = []struct {
	part string
	hints
}{
	{"/.docker/run/", dockerDesktop},
	{"/.docker/desktop/", dockerDesktop},
	{"/pipe/dockerdesktop", dockerDesktop},
	{"colima/", newHints("Colima", "colima start", "colima ssh -- sudo journalctl")},
	{"/.rd/", newHints("Rancher Desktop", "rdctl start", "Troubleshooting > Show Logs")},
	{"/.orbstack/", newHints("OrbStack", "orb start", "orb logs docker")},
	{"/podman/machine/", podmanMachine},
	{"podman-machine", podmanMachine},
	{"/pipe/docker_engine", hints{
		"start Docker Desktop (docker desktop start) or the Docker service (Start-Service docker)",
		"read Docker's log (docker desktop logs, or Get-WinEvent -ProviderName docker)",
	}},
	{"/pipe/containerd-containerd", newHints("containerd", "Start-Service containerd", "the file that its --log-file names")},
	{"/pipe/cri-dockerd", hints{"start the cri-dockerd service", "read cri-dockerd's log"}},
	{"/run/docker/containerd/", newHints("Docker", "systemctl start docker", "journalctl -u docker")},
	{"/run/k3s/containerd/", hints{
		"start k3s or RKE2 (systemctl start k3s, k3s-agent, rke2-server or rke2-agent)",
		"read containerd's log (tail -n 100 /var/lib/rancher/*/agent/containerd/containerd.log)",
	}},
	{"/run/k3s/cri-dockerd/", newHints("k3s", "systemctl start k3s or k3s-agent", "journalctl -u k3s -u k3s-agent")},
	{"/run/k0s/", newHints("k0s", "k0s start", "journalctl -u k0sworker -u k0scontroller")},
	{"/snap/microk8s/", newHints("MicroK8s", "microk8s start", "journalctl -u snap.microk8s.daemon-containerd")},
}

func hintsFor(goos, socket string) hints {
	const anyLog = "read the runtime's log"
	normal := strings.ToLower(strings.ReplaceAll(socket, `\`, "/"))
	for _, known := range byPath {
		if strings.Contains(normal, known.part) {
			return known.hints
		}
	}
	i := slices.IndexFunc(daemons, func(d daemon) bool { return d.usuallyOwns(socket) })
	switch {
	case goos == "linux" && i >= 0:
		d, s := daemons[i], scopeOf(socket)
		start := d.services[0]
		if d.name == "Podman" { // its service exits when idle
			start = d.socketUnit
		}
		return newHints(d.name, s.systemctl("start", start), s.journalctl(d.services[0]))
	case goos == "linux" && socket == "":
		return hints{"start a runtime (such as systemctl start containerd), or name its socket", anyLog + " (such as journalctl -u containerd)"}
	case goos == "darwin" && (socket == "" || canonical(socket) == "/run/docker.sock"):
		return hints{"start Docker Desktop (docker desktop start), Colima, Rancher Desktop, OrbStack or a Podman machine", anyLog}
	case goos == "windows" && socket == "":
		return hints{"start Docker Desktop (docker desktop start) or the runtime's service (Start-Service docker or containerd)", anyLog}
	case socket == "":
		return hints{"start a runtime, or name its socket", anyLog}
	}
	return hints{"start the runtime, or check the path", anyLog}
}

// systemctl returns a command for a person to run on the units, which spaces separate.
func (s scope) systemctl(verb, units string) string { return s.command("systemctl", verb, units) }

func (s scope) journalctl(unit string) string { return s.command("journalctl", "-u", unit) }

func (s scope) command(program, verb, units string) string {
	if s == user {
		program += " --user"
	}
	return strings.TrimSpace(program + " " + verb + " " + strings.ReplaceAll(units+" ", ".service ", " "))
}
