package checks

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A healthy host has about 230 cgroups, a leaking one had 22,000, and the kernel makes no more at 65,535.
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
	return worst(append(countCgroups(n), measureSlab(n))...)
}

func countCgroups(n node) []Finding {
	table, tableErr := n.read("/proc/cgroups")
	count := 0
	source := "/proc/cgroups"
	for line := range strings.Lines(table) {
		count = max(count, numberAt(strings.Fields(line), 2))
	}
	var findings []Finding
	for _, name := range []string{"/sys/fs/cgroup/cgroup.stat", "/sys/fs/cgroup/unified/cgroup.stat"} {
		stat, err := n.read(name)
		if isAbsent(err) {
			continue // cgroup v1 has none, and counts its dying ones in /proc/cgroups
		}
		dying := numberAt(fieldsAfter(stat, "nr_dying_descendants"), 0)
		if dying < 0 {
			findings = append(findings, unreadable(cmp.Or(err, errors.New(name+" has no count of dying cgroups"))))
			break
		}
		findings = append(findings, measured(dying >= manyDyingCgroups, fmt.Sprintf("%d dying cgroups (%s)", dying, name)))
		if live := numberAt(fieldsAfter(stat, "nr_descendants"), 0) + 1; live > count {
			count = live
			source = name
		}
		break
	}
	if count == 0 {
		return append(findings, unreadable(cmp.Or(tableErr, errors.New("/proc/cgroups has no counts"))))
	}
	message := fmt.Sprintf("%d cgroups (%s)", count, source)
	if count >= manyCgroups {
		message += ", where about 230 is healthy and creation fails at 65535"
	}
	return append([]Finding{measured(count >= manyCgroups, message)}, findings...)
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
