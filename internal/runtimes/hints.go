package runtimes

import (
	"cmp"
	"strings"
)

// Host is what is known of the machine that a hint is for.
type Host struct {
	OS string // as GOOS
	// API is the one that was asked for, if any.
	API string
	// NoSystemd is set if the machine is known not to run systemd.
	NoSystemd bool
}

// StartHint says how to start a socket's usual owner. socket is "" if none was named or found.
func (h Host) StartHint(socket string) string {
	if hint := h.forOwners(socket, h.Start); hint != "" {
		return hint
	}
	wantsDocker := h.API == "" || h.API == Docker
	switch {
	case h.OS == "linux" && socket == "":
		return h.Start(h.likeliest(), "") + ", or name the socket of the runtime that this node has"
	case h.OS == "darwin" && wantsDocker && (socket == "" || Canonical(socket) == "/run/docker.sock"):
		return "start Docker Desktop (docker desktop start), Colima, Rancher Desktop, OrbStack or a Podman machine"
	case h.OS == "windows" && socket == "" && wantsDocker:
		return Named("Docker").WindowsStart
	case h.OS == "windows" && socket == "":
		return h.likeliest().WindowsStart
	case socket == "":
		return "start a runtime, or name its socket"
	}
	return "start the runtime, or check the path"
}

// LogHint is [Host.StartHint] for reading that owner's log.
func (h Host) LogHint(socket string) string {
	return cmp.Or(h.forOwners(socket, h.readLog), "read the runtime's log")
}

// likeliest is the runtime that discovery tries first for the API.
func (h Host) likeliest() Entry {
	for _, r := range All {
		if r.Serves(h.API) {
			return r
		}
	}
	return All[0]
}

func (h Host) forOwners(socket string, hintFor func(Entry, string) string) string {
	var hints []string
	for _, r := range UsualOwners(socket) {
		if hint := hintFor(r, socket); hint != "" {
			hints = append(hints, hint)
		}
	}
	return strings.Join(hints, ", or ")
}

// Start says how to start one runtime for a socket. It is "" if that is not known for the OS.
func (h Host) Start(r Entry, socket string) string {
	start := func(command string) string { return "start " + r.Name + " " + r.onNode(socket, command) }
	switch {
	case h.OS == "windows" && r.WindowsStart != "":
		return r.WindowsStart
	case r.Start != "":
		return start(r.Start)
	case h.OS != "linux":
		return ""
	case h.NoSystemd && UserDirectory(socket) != "" && !r.OnDemand:
		return "start rootless " + r.Name
	case h.NoSystemd && r.Supervisor:
		return "start " + r.Name // without the node's own arguments, its command would create a cluster
	case h.NoSystemd:
		return start(cmp.Or(r.Run, r.Process) + " &")
	case r.OnDemand:
		return start(systemd("systemctl", "start", socket, r.SocketUnit))
	}
	hint := start(systemd("systemctl", "start", socket, r.Services[0]))
	for _, service := range r.Services[1:] {
		if strings.HasSuffix(service, "-agent.service") {
			hint += " or its agent " + r.onNode(socket, systemd("systemctl", "start", socket, service))
		}
	}
	return hint
}

func (h Host) readLog(r Entry, socket string) string {
	read := "read " + r.Name + "'s log"
	switch {
	case h.OS == "windows" && r.WindowsLog != "":
		return r.WindowsLog
	case r.Log != "":
		return read + " " + r.onNode(socket, r.Log)
	case len(r.Services) == 0:
		return read
	case h.OS != "linux":
		return ""
	case h.NoSystemd:
		return read
	}
	var units []string
	for _, service := range r.Services {
		isVariant := strings.HasPrefix(service, "snap.") || strings.Contains(service, "*")
		if len(units) == 0 || !isVariant {
			units = append(units, strings.TrimSuffix(service, ".service"))
		}
	}
	return read + " " + r.onNode(socket, systemd("journalctl", "-u", socket, strings.Join(units, " -u ")))
}

// onNode puts a command in parentheses, and marks it as one for the runtime's machine.
func (r Entry) onNode(socket, command string) string {
	belongsToUser := UserDirectory(socket) != "" || r.DefaultSocket("") == ""
	if belongsToUser {
		return "({runAsUser}" + command + ")"
	}
	return "({run}" + command + ")"
}

// systemd returns a command for the systemd instance that would own the socket.
func systemd(program, verb, socket, unit string) string {
	if UserDirectory(socket) != "" {
		program += " --user"
	}
	return program + " " + verb + " " + strings.TrimSuffix(unit, ".service")
}
