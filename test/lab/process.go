package lab

import (
	"fmt"
	"os"
	"path/filepath"
)

// InotifyInstances counts those that a process has open.
func InotifyInstances(pid int) int {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	count := 0
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == "anon_inode:inotify" {
			count++
		}
	}
	return count
}

// WithoutInotify returns a command line that runs argv where no inotify instance is to be had.
func WithoutInotify(argv ...string) []string {
	return append([]string{"unshare", "--map-root-user", "sh", "-ec", `echo 0 >/proc/sys/user/max_inotify_instances; exec "$@"`, "sh"}, argv...)
}
