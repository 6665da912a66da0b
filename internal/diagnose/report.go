package diagnose

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/runtimes"
)

const sectionMarker = "\n@runtimewait-service "

// report is the output of [Command]. Its times count from the kernel's boot.
type report struct {
	// sockets are those that were asked about, and related are those that a daemon may depend on.
	sockets, related []socket
	clock            clock

	processes []*process
	// allDaemons is set if processes has every daemon of this PID namespace. wholeMachine says that none runs in another.
	allDaemons, wholeMachine bool
	pidFiles                 []pidFile
	// installed has the catalog's programs and init scripts that the node has. It is nil if that is not known.
	installed []string

	logs []logFile
	// namedLogProblem is why the log that the caller named was not read.
	namedLogProblem string

	// noSystemd is set if the node is known to have none. A container that sees its host's has neither this nor managers.
	noSystemd bool
	managers  []*manager
	userDir   string // /run/user/UID of the user who ran the script
	// now is when systemd had answered. It is 0 if the output was cut short, so that facts may be missing.
	now time.Duration
}

type socket struct {
	path    string // or a tcp:// address on this machine
	present bool
	made    time.Time
	related bool
	// mounted is the mount point, if it or a directory that leads to it is mounted from elsewhere.
	mounted string
	// staleMount is such a mount whose source was deleted.
	staleMount string
}

func parse(stdout string) *report {
	r := &report{}
	sections := strings.Split("\n"+strings.ReplaceAll(stdout, "\r\n", "\n"), sectionMarker)
	for _, section := range sections[1:] {
		// A line with no end was cut, perhaps in the middle of a password that could no longer be recognized.
		section = section[:strings.LastIndexByte(section, '\n')+1]
		header, body, _ := strings.Cut(section, "\n")
		kind, rest, _ := strings.Cut(header, " ")
		r.add(kind, rest, body)
	}
	r.linkProcesses()
	return r
}

func (r *report) add(kind, header, body string) {
	first, rest, _ := strings.Cut(header, " ")
	m := r.manager(scope(first))
	switch kind {
	case "socket":
		r.sockets = append(r.sockets, parseSocket(rest, first == "present", body))
	case "related":
		s := parseSocket(rest, first == "present", body)
		s.related = true
		r.related = append(r.related, s)
	case "clock":
		r.clock = parseClock(first, body)

	case "process":
		// A daemon is listed first, and described in full if there is time.
		p := r.parseProcess(first, body)
		r.processes = slices.DeleteFunc(r.processes, func(listed *process) bool { return listed.pid == p.pid })
		r.processes = append(r.processes, p)
	case "unreadable-config":
		r.process(number(first)).configUnreadable = true
	case "config":
		r.parseConfig(r.process(number(first)), body)
	case "all-daemons":
		r.allDaemons = true
		r.wholeMachine = first == "machine"
	case "pid-file":
		r.pidFiles = append(r.pidFiles, r.parsePIDFile(first, rest, body))
	case "installed":
		r.installed = append([]string{}, strings.Fields(body)...)

	case "log":
		r.logs = append(r.logs, r.parseLog(first, rest, body))
	case "named-log":
		r.namedLogProblem = header

	case "no-systemd":
		r.noSystemd = true
	case "systemd":
		r.userDir = first
		for s := range strings.FieldsSeq(rest) {
			r.managers = append(r.managers, &manager{scope: scope(s)})
		}
	case "uptime":
		r.now = seconds(first)
	case "units":
		m.units = parseUnits(m.scope, body)
	case "jobs":
		m.jobs = parseUnits(m.scope, body)
	case "broken":
		m.broken = parseBroken(body)
	case "answered":
		m.answered = true
	case "settings":
		find(m.units, rest).config = body
	case "unreadable":
		find(m.units, rest).unreadable = true
	case "journal":
		// A restarted container keeps its kernel's boot ID, so journalctl --boot is not enough.
		find(m.units, rest).runs = parseJournal(body, find(m.units, "init.scope").time("ActiveEnter"))
	}
}

func parseSocket(path string, present bool, body string) socket {
	s := socket{path: canonical(path), present: present}
	for line := range strings.Lines(body) {
		if stamp, found := strings.CutPrefix(line, "made "); found {
			s.made = parseFileTime(stamp)
			continue
		}
		mount := strings.Fields(line) // a line of mountinfo
		if len(mount) < 5 {
			continue
		}
		source := mount[3]
		target := canonical(mount[4])
		// The script also prints the mounts whose source is on the socket's path.
		leadsToSocket := target == s.path || strings.HasPrefix(s.path, target+"/") && strings.Count(target, "/") > 1
		if !leadsToSocket {
			continue
		}
		if strings.HasSuffix(source, "//deleted") {
			s.staleMount = target
		} else if s.staleMount == target { // mounted again
			s.staleMount = ""
		}
		// logind mounts a tmpfs for each user.
		if source != "/" || runtimes.UserDirectory(s.path) != target {
			s.mounted = target
		}
	}
	return s
}

// clock is one moment on each of the node's clocks, so that all times can be counted from the boot.
type clock struct {
	uptime time.Duration
	wall   time.Time
	// ticks is on the clock of the processes' start times, which in an LXC container differs from its uptime.
	ticks time.Duration
	// nodeStarted is when PID 1 did. It is well after the boot in a container.
	nodeStarted time.Duration
}

// clockError is how far the clocks may disagree, since they are read one after the other.
const clockError = time.Second

func parseClock(uptime, body string) clock {
	ownStat, rest, _ := strings.Cut(body, "\n")
	wall, initStat, _ := strings.Cut(rest, "\n")
	c := clock{uptime: seconds(uptime), wall: parseFileTime(wall), ticks: parseStat(ownStat).startTicks}
	c.nodeStarted = c.ofTicks(parseStat(initStat).startTicks)
	return c
}

func (c clock) ofTicks(ticks time.Duration) time.Duration { return c.uptime - (c.ticks - ticks) }

func (c clock) ofWall(t time.Time) time.Duration {
	const longAgo = 1000 * 24 * time.Hour // keeps a time that could not be read from overflowing
	return c.uptime - min(c.wall.Sub(t), longAgo)
}

func (c clock) ofFile(stamp string) time.Duration { return c.ofWall(parseFileTime(stamp)) }

// parseFileTime reads stat's %y, which the script has in UTC.
func parseFileTime(stamp string) time.Time {
	date, rest, _ := strings.Cut(strings.TrimSpace(stamp), " ")
	hour, _, _ := strings.Cut(rest, " ")
	t, _ := time.Parse(time.DateTime, date+" "+hour)
	return t
}

func seconds(number string) time.Duration {
	d, _ := time.ParseDuration(number + "s")
	return d
}

// number is 0 for anything else.
func number(digits string) int {
	n, _ := strconv.Atoi(strings.TrimSpace(digits))
	return n
}
