package checks

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A healthy host has about 230 cgroups, a leaking one had 22,000, and the kernel makes no more at 65,535.
// The thresholds are a judgement, not a measurement.
const (
	manyCgroups      = 5000
	manyDyingCgroups = 1000
	largeSlabPercent = 5
)

const leakHint = "find what starts short-lived containers or units, such as a health timer, and run it another way; a reboot frees the memory"

// checkCgroupLeak never reads the root memory.stat, which takes seconds on a host that leaks.
func checkCgroupLeak(_ Config, _ facts, n node) Finding {
	if n.unreachable != nil {
		return unreadable(n.unreachable)
	}
	return worst(countCgroups(n), measureSlab(n))
}

// countCgroups needs cgroup.stat only on cgroup v2. cgroup v1 has none, and counts its dying cgroups in /proc/cgroups.
func countCgroups(n node) Finding {
	statFile := "/sys/fs/cgroup/cgroup.stat"
	table, tableErr := n.read("/proc/cgroups")
	stat, statErr := n.read(statFile)
	if isAbsent(statErr) {
		statFile = "/sys/fs/cgroup/unified/cgroup.stat" // on a hybrid node
		stat, statErr = n.read(statFile)
	}
	count := numberAt(fieldsAfter(stat, "nr_descendants"), 0) + 1
	for line := range strings.Lines(table) {
		count = max(count, numberAt(strings.Fields(line), 2))
	}
	if count == 0 {
		return unreadable(cmp.Or(tableErr, errors.New("/proc/cgroups has no counts")))
	}
	live := measured(count >= manyCgroups, fmt.Sprintf("%d cgroups, where about 230 is healthy and creation fails at 65535", count))
	dying := numberAt(fieldsAfter(stat, "nr_dying_descendants"), 0)
	switch {
	case isAbsent(statErr):
		return live
	case dying < 0:
		return worst(live, unreadable(cmp.Or(statErr, errors.New(statFile+" has no count of dying cgroups"))))
	}
	return worst(live, measured(dying >= manyDyingCgroups, fmt.Sprintf("%d dying cgroups (%s)", dying, statFile)))
}

func measureSlab(n node) Finding {
	slabs, slabsErr := n.read("/proc/slabinfo")
	memory, memoryErr := n.read("/proc/meminfo")
	if err := cmp.Or(slabsErr, memoryErr); err != nil {
		return unreadable(err)
	}
	cache := fieldsAfter(slabs, "kernfs_node_cache")
	objects := numberAt(cache, 1)
	objectSize := numberAt(cache, 2)
	totalKiB := numberAt(fieldsAfter(memory, "MemTotal:"), 0)
	if objects < 0 || objectSize < 0 || totalKiB <= 0 {
		return unreadable(errors.New("/proc/slabinfo has no kernfs_node_cache (the kernel may have merged it), or /proc/meminfo no MemTotal"))
	}
	kib := float64(objects) * float64(objectSize) / 1024
	percent := 100 * kib / float64(totalKiB)
	return measured(percent >= largeSlabPercent, fmt.Sprintf("kernfs_node_cache holds %.0f MiB, %.1f%% of memory (/proc/slabinfo)", kib/1024, percent))
}

func measured(tooMuch bool, message string) Finding {
	if tooMuch {
		return Finding{Result: Warn, Message: message, Hint: leakHint}
	}
	return Finding{Result: Pass, Message: message}
}

// numberAt returns -1 if there is no number there.
func numberAt(fields []string, i int) int {
	if i < len(fields) {
		if number, err := strconv.Atoi(fields[i]); err == nil {
			return number
		}
	}
	return -1
}
