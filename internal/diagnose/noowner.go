package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// explainNoOwner is the last resort, for sockets that neither a unit nor a process is known to own.
// It speaks only of default sockets, since any other may belong to anything.
func (r *report) explainNoOwner(sockets []socket, sure bool, t Trouble) Diagnosis {
	var usual []daemon
	for _, s := range sockets {
		if d := r.behindMount(s); d.Cause != "" && !t.accepts() {
			return d
		}
		if !isTCP(s.path) && (r.noSystemd || slices.Contains(r.managers, r.manager(scopeOf(s.path)))) {
			usual = append(usual, usualRuntimes(s)...)
		}
	}
	if len(usual) == 0 || t.Symptom > Restarting {
		return Diagnosis{}
	}
	var d Diagnosis
	switch {
	case r.noSystemd && !t.accepts():
		d = r.notRunning(sockets, usual, t)
	case r.noSystemd:
	case r.now == 0 || slices.ContainsFunc(r.managers, func(m *manager) bool { return !m.answered }):
		return askByHand(sockets, usual)
	case sure && t.Symptom == Missing:
		d = r.notInstalled(sockets, usual)
	}

	needsCRI := !slices.ContainsFunc(usual, func(d daemon) bool { return !d.Serves(runtimes.CRI) })
	if d.Hint != "" && needsCRI && len(r.daemonsOf(runtimes.Named("Docker"))) > 0 {
		if len(sockets) > 1 {
			d.Cause = ""
			d.Hint = "start containerd, CRI-O, or cri-dockerd in front of Docker; without one, only Docker's own API can be used"
		}
		d.Cause = join(d.Cause, "; ", "Docker is running, and is not a CRI runtime")
	}
	return d
}

// behindMount is for a container that mounts a default socket or its directory. A command would start a second daemon in it.
func (r *report) behindMount(s socket) Diagnosis {
	owners := defaultOwners(s)
	isRunning := func(d daemon) bool { return len(r.daemonsOf(d)) > 0 }
	if s.mounted == "" || len(owners) == 0 || r.installed == nil || len(r.managers) > 0 || slices.ContainsFunc(owners, isRunning) {
		return Diagnosis{}
	}
	name := owners[0].Name
	cause := "no " + cmp.Or(owners[0].Process, name) + " for this socket can be seen from here, and " + text.Sanitize(s.mounted) + " is a mount"
	return newDiagnosis(stopped, cause, "allow more time, or start "+name+" where it runs, such as on the host")
}

// notRunning is for a node without systemd.
func (r *report) notRunning(sockets []socket, usual []daemon, t Trouble) Diagnosis {
	isRunning := func(d daemon) bool { return len(r.daemonsOf(d)) > 0 || r.isTurnedOff(d) }
	if r.installed == nil || slices.ContainsFunc(usual, isRunning) {
		return Diagnosis{}
	}
	i := slices.IndexFunc(usual, func(d daemon) bool { return slices.Contains(r.installed, d.Process) })
	d := usual[max(i, 0)]
	var hint string
	switch {
	case i < 0:
		hint = "install and start " + d.Name + ", or name the socket of the runtime that this node has"
	case slices.Contains(r.installed, d.InitScript):
		hint = withCommand("start "+d.Name, d.InitScript+" start")
	default:
		hint = runtimes.Host{OS: "linux", NoSystemd: true}.Start(d, sockets[0].path)
	}
	if logs := r.recentLogs(sockets[0], d, t); len(logs) > 0 {
		hint += withCommand("; if it was started already, read its log", tailCommand(logs[0].path))
	} else if t.LogFile == "" && i >= 0 {
		hint += "; if it was started and has exited, {option --log-file|readiness.WithLogFile} can quote why"
	}

	subject := cmp.Or(d.Process, d.Name) + " for this socket"
	if len(sockets) > 1 {
		subject = "daemon for these sockets"
	}
	cause := "no " + subject + " is running"
	// The paths of a daemon with other files say nothing about which socket it is for.
	if !r.wholeMachine || slices.ContainsFunc(r.processes, func(p *process) bool { return p.otherRoot }) {
		cause = "no " + subject + " can be seen from here"
		hint = "allow more time if it runs out of sight, as in another container; otherwise " + hint
	}
	for _, file := range r.pidFiles {
		switch {
		case file.process != d.Process, d.PIDFiles == nil, !file.isOlderThanHolder():
		case r.wholeMachine:
			cause += "; " + file.describe()
		case i >= 0: // it is installed here, though a sidecar may have written the file, with a PID of its own namespace
			cause += "; " + file.describe() + " in this PID namespace"
		}
	}
	return newDiagnosis(stopped, cause, hint)
}

// askByHand is for a systemd that refused or did not answer in time.
func askByHand(sockets []socket, usual []daemon) Diagnosis {
	const lead = "systemd could not be queried, so check by hand"
	if len(sockets) > 1 {
		return newDiagnosis(healthy, "", withCommand(lead, "systemctl list-units --state=failed,activating"))
	}
	var names []string
	for _, d := range usual {
		names = append(names, d.Services[0])
	}
	return newDiagnosis(healthy, "", withCommand(lead, scopeOf(sockets[0].path).systemctl("status", strings.Join(names, " "))))
}

// notInstalled is for missing sockets that no installed unit owns.
func (r *report) notInstalled(sockets []socket, usual []daemon) Diagnosis {
	m := r.manager(scopeOf(sockets[0].path))
	var products []string
	for _, d := range usual {
		products = append(products, d.Name)
		for _, service := range m.servicesOf(d) {
			if !service.installed() {
				continue
			}
			addresses := append(service.addresses(d), find(m.units, d.SocketUnit).listens()...)
			if i := slices.IndexFunc(addresses, func(a string) bool { return strings.HasPrefix(a, "/") }); i >= 0 {
				return newDiagnosis(stopped, "", text.Sanitize(service.name())+" is configured for "+quote(addresses[i])+": name that socket")
			}
			return Diagnosis{}
		}
	}
	const orName = ", or name the socket of the runtime that this node has"
	if len(sockets) > 1 {
		return newDiagnosis(stopped, "no runtime for these sockets is installed as a systemd service", "install "+usual[0].Name+orName)
	}
	product := joinDistinct(products, " or ")
	d := newDiagnosis(stopped, product+" is not installed as a systemd service", "install "+product+orName)
	if len(usual) == 1 {
		d.Unit = usual[0].Services[0]
		d.State = "not-found"
	}
	return d
}
