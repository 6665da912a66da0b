// Package inotify tells when a path may have changed, even if its directory does not exist yet.
//
// The process has one inotify instance, since they are scarce on hosts that run kind. A notice is
// only a reason to try sooner: where few instances are left, or on another system, none comes.
package inotify

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/runtimewait/runtimewait/internal/fakeclock"
)

// Watch follows one path. Its methods are for one goroutine.
type Watch struct {
	path   string
	notify func()
	entry  string // the first missing or last part of path, in a directory that is watched
}

// New returns a Watch that is not armed yet. notify must not block.
func New(path string, notify func()) *Watch {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return &Watch{path: path, notify: notify}
}

// Arm watches the nearest directory that exists. Call it before each sleep: a directory can be created,
// replaced or mounted over, and the last of these gives no notice.
func (w *Watch) Arm() {
	// kqueue would open every file in the directory, Windows pipes have no directory, and a fake clock would stand still.
	if runtime.GOOS != "linux" || fakeclock.InUse() {
		return
	}
	entry := nextEntry(w.path, maxLinks)
	moved := entry != w.entry
	shared.move(w, entry)
	if moved && nextEntry(w.path, maxLinks) != entry {
		w.notify() // it appeared before the watch was in place
	}
}

// Stop ends the notices.
func (w *Watch) Stop() {
	if w.entry != "" {
		shared.move(w, "")
	}
}

const maxLinks = 8

// nextEntry returns the directory entry whose change comes next on the way to path, with symlinks resolved.
func nextEntry(path string, links int) string {
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if info, err := os.Stat(parent); err != nil || !info.IsDir() {
			continue
		}
		if resolved, err := filepath.EvalSymlinks(parent); err == nil {
			parent = resolved
		}
		entry := filepath.Join(parent, filepath.Base(path))
		target, err := os.Readlink(entry)
		if err != nil || links == 0 {
			return entry
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		return nextEntry(target, links-1)
	}
	return path
}
