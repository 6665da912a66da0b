package diagnose

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

const sectionMarker = "\n@runtimewait-service "

// report is the output of gather.sh. Its times count from the kernel's boot.
type report struct {
	sockets  []socket
	managers []*manager // none if the node does not run systemd
	userDir  string     // /run/user/UID of the user who ran the script
	// processes has each running daemon's name and cgroups.
	processes []process
	// now is 0 if the output was cut short before the logs, so that facts may be missing.
	now time.Duration
}

type socket struct {
	path    string
	present bool
	// mounted is set if it, or a directory that leads to it, is mounted from elsewhere.
	mounted bool
	// staleMount is such a mount whose source was deleted.
	staleMount string
}

type process struct{ name, cgroups string }

// scope names a systemd instance, as systemctl's flags do.
type scope string

const (
	system scope = "system"
	user   scope = "user"
)

// manager is a systemd instance.
type manager struct {
	scope    scope
	answered bool
	units    []*unit
	jobs     []*unit // the units that have a job
}

type unit struct {
	scope      scope
	properties map[string]string
	config     string
	unreadable bool // one of its config files
	runs       []run
	file       logFile
}

type logFile struct {
	path    string
	written time.Duration
	lines   []string
}

func parse(stdout string) report {
	var r report
	sections := strings.Split("\n"+strings.ReplaceAll(stdout, "\r\n", "\n"), sectionMarker)
	for _, section := range sections[1:] {
		// A line with no end was cut, perhaps in the middle of a password that could no longer be recognized.
		section = section[:strings.LastIndexByte(section, '\n')+1]
		header, body, _ := strings.Cut(section, "\n")
		kind, rest, _ := strings.Cut(header, " ")
		r.add(kind, rest, body)
	}
	return r
}

func (r *report) add(kind, header, body string) {
	first, rest, _ := strings.Cut(header, " ")
	name, rest2, _ := strings.Cut(rest, " ")
	m := r.manager(scope(first))
	switch kind {
	case "socket":
		r.sockets = append(r.sockets, parseSocket(rest, first == "present", body))
	case "systemd":
		r.userDir = first
		for s := range strings.FieldsSeq(rest) {
			r.managers = append(r.managers, &manager{scope: scope(s)})
		}
	case "process":
		r.processes = append(r.processes, process{first, body})
	case "uptime":
		r.now = seconds(first)
	case "units":
		m.units = parseUnits(m.scope, body)
	case "jobs":
		m.jobs = parseUnits(m.scope, body)
	case "answered":
		m.answered = true
	case "settings":
		find(m.units, name).config = body
	case "unreadable":
		find(m.units, name).unreadable = true
	case "journal":
		// A restarted container keeps its kernel's boot ID, so journalctl --boot is not enough.
		find(m.units, name).runs = parseJournal(body, find(m.units, "init.scope").time("ActiveEnter"))
	case "file":
		written, path, _ := strings.Cut(rest2, " ")
		find(m.units, name).file = logFile{path, seconds(written), strings.Split(strings.TrimSpace(body), "\n")}
	}
}

func parseSocket(path string, present bool, mounts string) socket {
	s := socket{path: runtimes.Canonical(path), present: present}
	for line := range strings.Lines(mounts) {
		source, rest, _ := strings.Cut(line, " ")
		target, _, _ := strings.Cut(rest, " ")
		if strings.HasSuffix(source, "//deleted") {
			s.staleMount = runtimes.Canonical(target)
		} else if s.staleMount == runtimes.Canonical(target) { // mounted again
			s.staleMount = ""
		}
		// logind mounts a tmpfs for each user.
		s.mounted = s.mounted || source != "/" || runtimes.UserDirectory(s.path) != target
	}
	return s
}

func parseUnits(s scope, shown string) []*unit {
	var units []*unit
	for block := range strings.SplitSeq(shown, "\n\n") {
		u := &unit{scope: s, properties: map[string]string{}}
		for line := range strings.SplitSeq(block, "\n") {
			key, value, _ := strings.Cut(line, "=")
			u.properties[key] = strings.TrimSpace(u.properties[key] + " " + value) // Listen repeats
		}
		if u.name() != "" {
			units = append(units, u)
		}
	}
	return units
}

func seconds(number string) time.Duration {
	d, _ := time.ParseDuration(number + "s")
	return d
}

// manager returns one that has not answered if the script did not try that scope.
func (r *report) manager(s scope) *manager {
	if i := slices.IndexFunc(r.managers, func(m *manager) bool { return m.scope == s }); i >= 0 {
		return r.managers[i]
	}
	return &manager{scope: s}
}

// find returns a unit with no name or properties if there is none by that name.
func find(units []*unit, name string) *unit {
	if i := slices.IndexFunc(units, func(u *unit) bool { return u.name() == name }); i >= 0 {
		return units[i]
	}
	return &unit{}
}

func (u *unit) name() string { return u.properties["Id"] }

func (u *unit) is(property string, values ...string) bool {
	return slices.Contains(values, u.properties[property])
}

func (u *unit) installed() bool { return !u.is("LoadState", "", "not-found") }

func (u *unit) active() bool { return u.is("ActiveState", "active", "reloading", "refreshing") }

func (u *unit) restarts() int {
	n, _ := strconv.Atoi(u.properties["NRestarts"])
	return max(n, 0)
}

func (u *unit) time(event string) time.Duration {
	micros, _ := strconv.ParseInt(u.properties[event+"TimestampMonotonic"], 10, 64)
	return time.Duration(micros) * time.Microsecond
}
