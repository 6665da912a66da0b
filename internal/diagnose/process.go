package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/runtimes"
	"github.com/runtimewait/runtimewait/internal/text"
)

// process is what /proc shows of a daemon, or of another program that listens on the socket.
type process struct {
	stat
	pid     int
	parent  *process // nil unless the report has it
	started time.Duration
	args    []string
	uid     int
	tracer  int
	cgroups []string
	frozen  string // the file that says that its cgroup is frozen, if it is

	// denied is set if the script may not see its files, so that the next fields are empty.
	denied bool
	// otherRoot is set if its "/" is not the node's, so that its paths mean other files.
	otherRoot bool
	// lostExe and lostDatabase say what has become of a file that it uses, if another one or none has its path now.
	lostExe, lostDatabase string
	// lockedOut is a database that it has opened, and that lockHolders have locked.
	lockedOut             string
	lockHolders           []*process
	descriptors, maxFiles int
	listeners             []listener
	ports                 []string

	// config is the content of its configFiles. It counts only if configKnown is set.
	config                        string
	configKnown, configUnreadable bool
	configFiles                   []stampedFile
}

// stat has the fields of /proc/PID/stat that matter here.
type stat struct {
	name, state string
	parentPID   int
	startTicks  time.Duration
	waitStatus  int // of a zombie
}

type listener struct {
	path string
	// reach is "here" if the path leads to a socket, "gone" if it does not, and "hidden" if it does only for the process.
	reach string
}

type stampedFile struct {
	path    string
	changed time.Duration
}

func parseStat(line string) stat {
	const tick = 10 * time.Millisecond // on every architecture that Go supports
	begin, end := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	fields := strings.Fields(line[end+1:])
	if begin < 0 || end < begin || len(fields) < 20 {
		return stat{}
	}
	s := stat{name: line[begin+1 : end], state: fields[0], parentPID: number(fields[1])}
	ticks, _ := strconv.ParseInt(fields[19], 10, 64)
	s.startTicks = time.Duration(ticks) * tick
	if len(fields) >= 50 {
		s.waitStatus = number(fields[49])
	}
	return s
}

func (r *report) parseProcess(pid, body string) *process {
	p := &process{pid: number(pid)}
	for line := range strings.SplitSeq(body, "\n") {
		key, value, _ := strings.Cut(strings.Replace(line, ":\t", " ", 1), " ")
		p.add(key, value)
	}
	p.started = r.clock.ofTicks(p.startTicks)
	return p
}

func (p *process) add(key, value string) {
	first, rest, _ := strings.Cut(value, " ")
	switch key {
	case "stat":
		p.stat = parseStat(value)
	case "arg":
		p.args = append(p.args, value)
	case "Uid":
		uid, _, _ := strings.Cut(value, "\t")
		p.uid = number(uid)
	case "TracerPid":
		p.tracer = number(value)
	case "cgroup":
		p.cgroups = append(p.cgroups, value)
	case "frozen":
		p.frozen = value
	case "denied":
		p.denied = true
	case "other-root":
		p.otherRoot = true
	case "Max":
		soft, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(value, "open files")), " ")
		p.maxFiles = number(soft)
	case "descriptors":
		p.descriptors = number(value)
	case "lost-exe":
		p.lostExe = fateOf(rest, first == "replaced")
	case "lost-database":
		p.lostDatabase = fateOf(rest, first == "replaced")
	case "locked-out":
		p.lockedOut = value
	case "holder":
		p.lockHolders = append(p.lockHolders, &process{pid: number(first), stat: stat{name: rest}})
	case "listens":
		p.listeners = append(p.listeners, listener{reach: first, path: canonical(rest)})
	case "port":
		p.ports = append(p.ports, value)
	}
}

// fateOf says what has become of an open file, from the target of its link in /proc.
func fateOf(target string, pathExists bool) string {
	path, unlinked := strings.CutSuffix(target, " (deleted)")
	what := "hidden by a mount"
	if unlinked && pathExists {
		what = "replaced"
	} else if unlinked {
		what = "deleted"
	}
	return text.Sanitize(path) + " was " + what + " after it started"
}

// parseConfig takes a line with the time and path of each file, and then their content.
func (r *report) parseConfig(p *process, body string) {
	p.configKnown = true
	for strings.HasPrefix(body, "@ ") {
		var line string
		line, body, _ = strings.Cut(body[len("@ "):], "\n")
		stamp, path, _ := strings.Cut(line, "/")
		p.configFiles = append(p.configFiles, stampedFile{path: "/" + path, changed: r.clock.ofFile(stamp)})
	}
	p.config = body
}

// process returns one that is not in the report if there is none with that PID.
func (r *report) process(pid int) *process {
	if i := slices.IndexFunc(r.processes, func(p *process) bool { return p.pid == pid }); i >= 0 {
		return r.processes[i]
	}
	return &process{}
}

func (r *report) linkProcesses() {
	for _, p := range r.processes {
		parent := r.process(p.parentPID)
		// A PID can be reused while the script runs, which could make a cycle.
		if parent.pid != 0 && !parent.descendsFrom(p) {
			p.parent = parent
		}
	}
}

// descendsFrom is also true of the process itself.
func (p *process) descendsFrom(ancestor *process) bool {
	return p == ancestor || p.parent != nil && p.parent.descendsFrom(ancestor)
}

func (p *process) String() string { return fmt.Sprintf("%s (PID %d)", text.Sanitize(p.name), p.pid) }

func (p *process) age(c clock) time.Duration { return c.uptime - p.started }

func (p *process) settings() string { return " " + strings.Join(p.args, " ") + " \n" + p.config }

// runs reports whether the process is a live daemon, or supervisor, of a runtime. One whose arguments were not read may be.
func (p *process) runs(d daemon) bool {
	return p.isProgramOf(d) && (p.args == nil || isEnabled(d, p.settings()))
}

func (p *process) isProgramOf(d daemon) bool {
	return slices.Contains(d.ProcessNames(), p.name) && p.state != "Z"
}

// runtime has no name if the process is no daemon that the catalog knows.
func (p *process) runtime() daemon {
	if i := slices.IndexFunc(runtimes.All, p.runs); i >= 0 {
		return runtimes.All[i]
	}
	return daemon{}
}

// manager returns the daemon that started this one as a part of itself, as dockerd and k3s start containerd, or else p.
func (p *process) manager() *process {
	if p.parent != nil && p.parent.runtime().Name != "" {
		return p.parent.manager()
	}
	return p
}

// listenerOn returns one with no path if the process is not seen to listen on the socket.
func (p *process) listenerOn(s socket) listener {
	if isTCP(s.path) && slices.Contains(p.ports, portOf(s.path)) {
		return listener{path: s.path, reach: "here"}
	}
	// A process with its own files may use the same path for a socket that has nothing to do with this one.
	for _, l := range p.listeners {
		if l.path == s.path && (l.reach != "hidden" || !s.present) {
			return l
		}
	}
	return listener{}
}

// addresses returns where its arguments and config make it listen. It is empty if that is not known.
func (p *process) addresses() []string {
	if p.otherRoot || p.args == nil {
		return nil
	}
	// k3s hides the arguments of its containerd.
	if manager := p.manager(); manager != p && len(p.args) <= 1 {
		return manager.addresses()
	}
	userDir := ""
	if p.uid != 0 {
		userDir = fmt.Sprint("/run/user/", p.uid)
	}
	var addresses []string
	for _, d := range runtimes.All {
		if !p.runs(d) {
			continue
		}
		configured := configuredAddresses(d, p.settings())
		if configured == nil && p.configKnown {
			configured = []string{d.DefaultSocket(userDir)}
		}
		addresses = append(addresses, configured...)
	}
	return addresses
}

func (p *process) isConfiguredFor(s socket) bool {
	return slices.ContainsFunc(p.addresses(), func(address string) bool {
		if isTCP(s.path) && isTCP(address) {
			return portOf(address) == portOf(s.path) && reachesLoopback().MatchString(address)
		}
		return address == s.path
	})
}

var reachesLoopback = text.Pattern(`^tcp://(?:|0\.0\.0\.0|127\.0\.0\.1|localhost|\[::1?\]):`)

// processOwning returns the process that listens on a socket, or else the one that is configured to, or nil.
func (r *report) processOwning(s socket) *process {
	var best *process
	var bestClaim int
	for _, p := range r.processes {
		claim := p.claimTo(s)
		// Of two that are alike, the later one has taken the path from the earlier.
		if claim > bestClaim || claim > 0 && claim == bestClaim && p.started > best.started {
			best = p
			bestClaim = claim
		}
	}
	return best
}

// claimTo is greater the surer it is that the process owns the socket, and 0 if it is not known to.
func (p *process) claimTo(s socket) int {
	d := p.runtime()
	listens := p.listenerOn(s).path != ""
	switch {
	case p.name == "systemd": // it listens for a unit, which says more
		return 0
	case listens && d.Name != "":
		return 4
	case listens:
		return 3
	case s.mounted != "" && s.present, !p.isConfiguredFor(s):
		return 0
	case !d.Supervisor:
		return 2
	}
	return 1
}
