package diagnose

import (
	"os"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// owner is a service that is known to serve a socket, and the socket unit that listens for it. One may have no name.
type owner struct {
	socket            socket
	runtime           daemon // it has no name if the catalog does not know the units
	manager           *manager
	service, listener *unit
}

// owners returns the installed units that own a socket. sure is false if something else may serve it too.
func (r *report) owners(s socket) (owners []owner, sure bool) {
	if s.mounted != "" {
		return nil, false
	}
	sure = true
	for _, m := range r.managers {
		if !m.answered {
			sure = sure && m.scope != scopeOf(s.path)
			continue
		}
		listener := m.listenerOn(s.path)
		activated := owner{socket: s, manager: m, service: find(m.units, listener.properties["Triggers"]), listener: listener}
		activated.runtime = runtimeOf(activated.service)
		if listener.active() { // it holds the socket, whatever anything else is configured for
			return []owner{activated}, true
		}
		count := len(owners)
		for _, d := range runtimes.All {
			for _, service := range m.servicesOf(d) {
				o, owns := r.claim(owner{socket: s, runtime: d, manager: m, service: service, listener: find(m.units, d.SocketUnit)})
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
			owners = append(owners, activated)
		}
	}
	return owners, sure
}

// servicesOf returns a runtime's installed services, or one with no name if there is none.
func (m *manager) servicesOf(d daemon) []*unit {
	var services []*unit
	for _, u := range m.units {
		if u.installed() && d.HasService(u.name()) {
			services = append(services, u)
		}
	}
	if services == nil && d.Services != nil {
		return []*unit{{}}
	}
	return services
}

func runtimeOf(service *unit) daemon {
	for _, d := range runtimes.All {
		if d.HasService(service.name()) {
			return d
		}
	}
	return daemon{}
}

// claim reports whether a daemon's service is configured for o's socket. The result has no listener unless it needs one.
func (r *report) claim(o owner) (_ owner, owns bool) {
	addresses := o.service.addresses(o.runtime)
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
	return o, o.socket.path == r.defaultSocket(o.runtime, o.manager.scope)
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
	return configuredAddresses(d, u.settings())
}

// settings returns the unit's name, command, environment and config, with the command's variables filled in.
func (u *unit) settings() string {
	rest := u.properties["Environment"] + "\n" + u.config
	command := os.Expand(u.properties["ExecStart"], func(name string) string {
		for _, word := range slices.Backward(strings.Fields(rest)) {
			if value, found := strings.CutPrefix(strings.Trim(word, `"`), name+"="); found {
				return strings.Trim(value, `"'`)
			}
		}
		return ""
	})
	return " " + u.name() + " " + command + "\n " + rest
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
	return slices.ContainsFunc(r.processes, func(p *process) bool {
		inKnownUnit := slices.ContainsFunc(p.cgroups, func(cgroup string) bool {
			return slices.ContainsFunc(strings.Split(cgroup, "/"), isKnownService)
		})
		return p.runs(d) && !inKnownUnit
	})
}

func isKnownService(name string) bool {
	return slices.ContainsFunc(runtimes.All, func(d daemon) bool { return d.HasService(name) })
}
