package node

import (
	"io/fs"
	"os"
	"time"

	"github.com/runtimewait/runtimewait/internal/inotify"
)

// freeInotifyInstances does for this machine what inotify.pl does for a remote node.
func freeInotifyInstances(limit int) (int, error) {
	if os.Geteuid() != 0 {
		return 0, fs.ErrPermission
	}
	// Another test, or the watcher of the wait that has just ended, can hold instances for a moment.
	const tries, pause = 3, 50 * time.Millisecond
	most := 0
	for try := 1; ; try++ {
		opened, err := inotify.CountFree(limit)
		most = max(most, opened)
		if err != nil || most == limit || try == tries {
			return most, err
		}
		time.Sleep(pause)
	}
}
