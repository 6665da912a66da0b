package diagnose

import (
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// owner is a service that is known to serve a socket, and the socket unit that listens for it. One may have no name.
type owner struct {
	socket            socket
	manager           *manager
	service, listener *unit
}

// owners returns the installed units that own a socket. sure is false if something else may serve it too.
func (r *report) owners(s socket) (owners []owner, sure bool) {
	if s.mounted {
		return nil, false
	}
	sure = true
	for _, m := range r.managers {
		if !m.answered {
			sure = sure && m.scope != scopeOf(s.path)
			continue
		}
		listener := m.listenerOn(s.path)
		if listener.active() { // it holds the socket, whatever anything else is configured for
			return []owner{{s, m, find(m.units, listener.properties["Triggers"]), listener}}, true
		}
		count := len(owners)
		for _, d := range runtimes.All {
			for _, name := range d.Services {
				service := find(m.units, name)
				o, owns := r.claim(d, owner{s, m, service, find(m.units, d.SocketUnit)})
				switch {
				case !owns:
				case service.unreadable, !service.active() && r.runsOutsideUnits(d):
					sure = false
				case service.installed():
					owners = append(owners, o)
				}
			}
		}
		if sure && len(owners) == count && listener.installed() {
			owners = append(owners, owner{s, m, find(m.units, listener.properties["Triggers"]), listener})
		}
	}
	return owners, sure
}

// claim reports whether a daemon's service is configured for o's socket. The result has no listener unless it needs one.
func (r *report) claim(d daemon, o owner) (_ owner, owns bool) {
	addresses := o.service.addresses(d)
	if slices.Contains(addresses, o.socket.path) {
		o.listener = &unit{}
		return o, true
	}
	if len(addresses) > 0 && !slices.Contains(addresses, "fd:") {
		return o, false
	}
	if listens := o.listener.listens(); len(listens) > 0 {
		return o, slices.Contains(listens, o.socket.path)
	}
	return o, o.socket.path == r.defaultSocket(d, o.manager.scope)
}

func (r *report) defaultSocket(d daemon, s scope) string {
	if s == user {
		return d.DefaultSocket(r.userDir)
	}
	return d.DefaultSocket("")
}

// addresses returns what a service's arguments and config make it listen on, or nothing if they leave the default.
func (u *unit) addresses(d daemon) []string {
	if !u.installed() {
		return nil
	}
	addresses := configuredAddresses(d, u.name()+" "+u.properties["ExecStart"]+"\n "+u.properties["Environment"]+"\n"+u.config)
	for i, address := range addresses {
		addresses[i] = runtimes.Canonical(address)
		if address == "unix://" { // dockerd's word for its default
			addresses[i] = d.DefaultSocket("")
		}
	}
	return addresses
}

func (u *unit) listens() []string {
	var addresses []string
	for field := range strings.FieldsSeq(u.properties["Listen"]) {
		if !strings.HasPrefix(field, "(") {
			addresses = append(addresses, runtimes.Canonical(field))
		}
	}
	return addresses
}

// listenerOn returns the socket unit for a path, preferring one that is active.
func (m *manager) listenerOn(path string) *unit {
	found := &unit{}
	for _, u := range m.units {
		if !found.active() && slices.Contains(u.listens(), path) {
			found = u
		}
	}
	return found
}

// runsOutsideUnits reports whether the daemon was started by hand, or by a unit that is not a known one.
func (r *report) runsOutsideUnits(d daemon) bool {
	return slices.ContainsFunc(r.processes, func(p process) bool {
		return p.name == d.Process && !slices.ContainsFunc(runtimes.All, func(parent daemon) bool {
			return slices.ContainsFunc(parent.Services, func(name string) bool { return strings.Contains(p.cgroups, "/"+name) })
		})
	})
}
