package child

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// member is a process of a script's group.
type member struct {
	pid, parent int
	name        string
	isZombie    bool
}

// unwind ends a script from the leaves upward, so that each shell reaps its own children. Killing them all at once
// would orphan them, and they would stay as zombies under a PID 1 that does not reap.
// No shell is killed, since it may be about to fork: each runs to its end.
// It returns when the script has ended, or after limit.
func unwind(script *os.Process, limit time.Duration) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return // /proc is another PID namespace's
	}
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		members := membersOf(script.Pid)
		top := slices.IndexFunc(members, func(m member) bool { return m.pid == script.Pid && !m.isZombie })
		if top < 0 {
			return
		}
		for _, m := range members {
			isShell := m.name == members[top].name
			isLeaf := !slices.ContainsFunc(members, func(other member) bool { return other.parent == m.pid })
			if isLeaf && !isShell {
				_ = syscall.Kill(m.pid, syscall.SIGKILL) // it may have ended
			}
		}
	}
}

func membersOf(group int) []member {
	entries, _ := os.ReadDir("/proc") // without them, the group is killed as a whole
	var members []member
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if itsGroup, _ := syscall.Getpgid(pid); itsGroup != group {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		if m, complete := parseStat(pid, string(stat)); complete {
			members = append(members, m)
		}
	}
	return members
}

func parseStat(pid int, stat string) (m member, complete bool) {
	const state, parent = 0, 1 // the fields after the name
	begin, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if begin < 0 || end < begin || len(fields) <= parent {
		return member{}, false
	}
	m = member{pid: pid, name: stat[begin+1 : end], isZombie: fields[state] == "Z"}
	m.parent, _ = strconv.Atoi(fields[parent])
	return m, true
}
