package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Cgroup is a parent for the cgroups of containers. Any other will do too, since the lab has a cgroup namespace.
func Cgroup() string { return "/runtimewait" }

// CgroupV2 reports whether the machine has its controllers in cgroup v2.
func CgroupV2() bool {
	_, err := os.Stat("/sys/fs/cgroup/cgroup.controllers")
	return err == nil
}

// ownCgroups returns the directory of this process's cgroup in each mounted hierarchy.
func ownCgroups() ([]string, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	var dirs []string
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3) // ID, controllers, path
		controller, _, _ := strings.Cut(fields[1], ",")
		if root, mountPoint, ok := findHierarchy(string(mounts), controller); ok {
			dirs = append(dirs, filepath.Join(mountPoint, strings.TrimPrefix(fields[2], root)))
		}
	}
	return dirs, nil
}

// findHierarchy finds the mount of a cgroup v1 controller, or of cgroup v2 if controller is empty.
func findHierarchy(mountinfo, controller string) (root, mountPoint string, ok bool) {
	for line := range strings.Lines(mountinfo) {
		fields := strings.Fields(line)
		fsType := fields[slices.Index(fields, "-")+1]
		options := strings.Split(fields[len(fields)-1], ",")
		matches := fsType == "cgroup2" && controller == "" || fsType == "cgroup" && slices.Contains(options, controller)
		if matches && strings.HasPrefix(fields[4], "/sys/fs/cgroup") {
			return fields[3], fields[4], true
		}
	}
	return "", "", false
}

// makeCgroups makes a child of each of this process's cgroups. With an error, it returns those made so far.
func makeCgroups(name string) ([]string, error) {
	parents, err := ownCgroups()
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, parent := range parents {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return dirs, err
		}
		dirs = append(dirs, dir)
		// A cgroup v1 cpuset accepts no process until it has CPUs and memory nodes. Only v1 has these two files.
		for file, inherited := range map[string]string{"cpuset.cpus": "cpuset.effective_cpus", "cpuset.mems": "cpuset.effective_mems"} {
			if value, err := os.ReadFile(filepath.Join(parent, inherited)); err == nil {
				if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
					return dirs, err
				}
			}
		}
	}
	return dirs, nil
}

// removeCgroups retries, because a cgroup is busy until the kernel has released its last process.
func removeCgroups(tops []string) error {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		var failures error
		for _, dir := range slices.Backward(directoriesUnder(tops...)) {
			failures = errors.Join(failures, os.Remove(dir))
		}
		if failures == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("cannot remove the lab's cgroups: %w", failures)
		}
	}
}

// Cgroups lists the directories of all the lab's cgroups, and of no others.
func Cgroups() []string { return directoriesUnder("/sys/fs/cgroup") }

// directoriesUnder lists parents before their children.
func directoriesUnder(tops ...string) []string {
	var dirs []string
	for _, top := range tops {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() { // a cgroup may vanish during the walk
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	return dirs
}
