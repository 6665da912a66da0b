package node

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runtimewait/runtimewait/internal/evidence"
)

// inotifyTest keeps this process's tests from taking instances from one another.
var inotifyTest sync.Mutex

// freeInotifyInstances does for this machine what inotify.pl does for a remote node.
func freeInotifyInstances() (int, error) {
	if os.Geteuid() != 0 {
		return 0, fs.ErrPermission
	}
	// Another test, or the watcher of the wait that has just ended, can hold instances for a moment.
	const tries, pause = 3, 50 * time.Millisecond
	most := 0
	for try := 1; ; try++ {
		opened, err := openInotifyInstances()
		most = max(most, opened)
		if err != nil || most == evidence.InotifySample || try == tries {
			return most, err
		}
		time.Sleep(pause)
	}
}

func openInotifyInstances() (int, error) {
	inotifyTest.Lock()
	defer inotifyTest.Unlock()
	for opened := range evidence.InotifySample {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		if errors.Is(err, unix.EMFILE) {
			return opened, checkCanOpenAFile()
		}
		if err != nil {
			return 0, err
		}
		defer unix.Close(fd)
	}
	return evidence.InotifySample, nil
}

// checkCanOpenAFile tells the two causes of EMFILE apart: the user's instances, and this process's descriptors.
func checkCanOpenAFile() error {
	file, err := os.Open("/")
	if err != nil {
		return err
	}
	return file.Close()
}
