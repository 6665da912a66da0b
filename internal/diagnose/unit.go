package diagnose

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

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
	// broken says, by a unit's name, why it cannot be depended on.
	broken map[string]string
}

type unit struct {
	scope      scope
	properties map[string]string
	config     string
	unreadable bool // one of its config files
	runs       []run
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

// parseBroken reads the output of systemctl list-units.
func parseBroken(listed string) map[string]string {
	broken := map[string]string{}
	for line := range strings.Lines(listed) {
		switch fields := strings.Fields(line); {
		case len(fields) < 3:
		case fields[1] == "not-found":
			broken[fields[0]] = "is not installed"
		case fields[1] == "masked":
			broken[fields[0]] = "is masked"
		case fields[2] == "failed":
			broken[fields[0]] = "has failed"
		}
	}
	return broken
}

// brokenRequirement returns a unit without which u does not start, and what is wrong with it. Both may be "".
func (m *manager) brokenRequirement(u *unit) (name, problem string) {
	for _, name := range slices.Sorted(strings.FieldsSeq(u.properties["Requires"] + " " + u.properties["BindsTo"])) {
		if problem := m.broken[name]; problem != "" {
			return name, problem
		}
	}
	return "", ""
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

// hasCgroup tells a rootless daemon's unit from the system's unit of the same name.
func (u *unit) hasCgroup(cgroup string) bool {
	isUsers := strings.Contains(cgroup, "/user@")
	return isUsers == (u.scope == user) && strings.Contains(cgroup+"/", "/"+u.name()+"/")
}

func (u *unit) installed() bool { return !u.is("LoadState", "", "not-found") }

func (u *unit) active() bool { return u.is("ActiveState", "active", "reloading", "refreshing") }

// restarts is always 0 before systemd 235.
func (u *unit) restarts() int { return max(number(u.properties["NRestarts"]), 0) }

func (u *unit) time(event string) time.Duration {
	micros, _ := strconv.ParseInt(u.properties[event+"TimestampMonotonic"], 10, 64)
	return time.Duration(micros) * time.Microsecond
}
