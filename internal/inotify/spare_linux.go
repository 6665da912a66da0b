package inotify

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// reserve is how many instances are left to others. A runtime and a kubelet need about ten to start.
const reserve = 16

// counting keeps this process's counts from taking instances from one another.
var counting sync.Mutex

// CountFree returns how many more instances this user can open, up to most. The kernel tells that
// only to one who opens them, so they are taken for some microseconds.
func CountFree(most int) (int, error) {
	counting.Lock()
	defer counting.Unlock()
	for opened := range most {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		if errors.Is(err, unix.EMFILE) {
			return opened, checkCanOpenAFile()
		}
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
	}
	return most, nil
}

// checkCanOpenAFile tells the two causes of EMFILE apart: the user's instances, and this process's descriptors.
func checkCanOpenAFile() error {
	file, err := os.Open("/")
	if err != nil {
		return err
	}
	return file.Close()
}

// hasSpare reports whether more than the reserve is left.
func hasSpare() bool {
	// With a limit this low, even counting could take the instance that a daemon is asking for.
	for _, setting := range []string{"/proc/sys/fs/inotify/max_user_instances", "/proc/sys/user/max_inotify_instances"} {
		data, _ := os.ReadFile(setting) // without it, the count decides
		limit, err := strconv.Atoi(strings.TrimSpace(string(data)))
		if err == nil && limit <= 2*reserve {
			return false
		}
	}
	free, _ := CountFree(reserve + 1)
	return free > reserve
}
