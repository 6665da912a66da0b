package runtimes

import "strings"

const anyLog = "read the runtime's log"

// StartHint says how to start a socket's usual owner, for when the node was not consulted.
// goos is the node's, and socket is "" if none was named or found.
func StartHint(goos, socket string) string {
	var hints []string
	for _, r := range UsualOwners(socket) {
		if hint := r.startHint(goos, socket); hint != "" {
			hints = append(hints, hint)
		}
	}
	switch {
	case len(hints) > 0:
		return strings.Join(hints, ", or ")
	case goos == "linux" && socket == "":
		return "start a runtime, such as containerd (systemctl start containerd), or name its socket"
	case goos == "darwin" && (socket == "" || Canonical(socket) == "/run/docker.sock"):
		return "start Docker Desktop (docker desktop start), Colima, Rancher Desktop, OrbStack or a Podman machine"
	case goos == "windows" && socket == "":
		return "start Docker Desktop (docker desktop start), the Docker service (Start-Service docker) or containerd (Start-Service containerd)"
	case socket == "":
		return "start a runtime, or name its socket"
	}
	return "start the runtime, or check the path"
}

// LogHint is [StartHint] for reading that owner's log.
func LogHint(goos, socket string) string {
	var hints []string
	for _, r := range UsualOwners(socket) {
		if hint := r.logHint(goos, socket); hint != "" {
			hints = append(hints, hint)
		}
	}
	switch {
	case len(hints) > 0:
		return strings.Join(hints, ", or ")
	case goos == "linux" && socket == "":
		return anyLog + ", such as containerd's (journalctl -u containerd)"
	}
	return anyLog
}

func (r Runtime) startHint(goos, socket string) string {
	switch {
	case goos == "windows" && r.WindowsStart != "":
		return r.WindowsStart
	case r.Start != "":
		return "start " + r.Name + " (" + r.Start + ")"
	case goos != "linux":
		return ""
	case r.OnDemand:
		return "start " + r.Name + " (" + systemd("systemctl", "start", socket, r.SocketUnit) + ")"
	}
	hint := "start " + r.Name + " (" + systemd("systemctl", "start", socket, r.Services[0]) + ")"
	for _, service := range r.Services[1:] {
		if strings.HasSuffix(service, "-agent.service") {
			hint += " or its agent (" + systemd("systemctl", "start", socket, service) + ")"
		}
	}
	return hint
}

func (r Runtime) logHint(goos, socket string) string {
	read := "read " + r.Name + "'s log"
	switch {
	case goos == "windows" && r.WindowsLog != "":
		return r.WindowsLog
	case r.Log != "":
		return read + " (" + r.Log + ")"
	case len(r.Services) == 0:
		return read
	case goos != "linux":
		return ""
	}
	var units []string
	for _, service := range r.Services {
		if len(units) == 0 || !strings.HasPrefix(service, "snap.") {
			units = append(units, strings.TrimSuffix(service, ".service"))
		}
	}
	return read + " (" + systemd("journalctl", "-u", socket, strings.Join(units, " -u ")) + ")"
}

// systemd returns a command for the systemd instance that would own the socket.
func systemd(program, verb, socket, unit string) string {
	if UserDirectory(socket) != "" {
		program += " --user"
	}
	return program + " " + verb + " " + strings.TrimSuffix(unit, ".service")
}
