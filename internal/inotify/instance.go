package inotify

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// linger lets waits that follow one another share an instance, since closing one takes up to 18 ms.
	linger = 10 * time.Millisecond
	// An instance is given back soon after others have used up the rest. Counting takes the last ones
	// for a moment, so once they are scarce it is repeated only seldom.
	recountWhileSpare  = 2 * time.Second
	recountWhileScarce = time.Minute
)

var shared = instance{watches: map[string]map[*Watch]bool{}, dirs: map[string]int{}}

// instance is the process's watcher. It is open while there are watches, and the user has instances to spare.
type instance struct {
	// control is held over calls into fsnotify, which may wait for dispatch; dispatch takes only routes.
	control sync.Mutex
	watcher *fsnotify.Watcher
	// spare is the result of the latest count, which holds until recountAt.
	spare     bool
	recountAt time.Time

	routes  sync.Mutex
	watches map[string]map[*Watch]bool // by entry
	dirs    map[string]int             // how many watches each has
}

// move points w at entry, or at nothing for "".
func (in *instance) move(w *Watch, entry string) {
	in.control.Lock()
	defer in.control.Unlock()
	unused := in.reroute(w, entry)
	if unused != "" && in.watcher != nil {
		_ = in.watcher.Remove(unused) // it may have gone with its directory
	}
	if entry != "" {
		in.recount()
		in.open()
	}
	switch {
	case in.watcher == nil:
	case !in.isWanted():
		time.AfterFunc(linger, in.closeUnlessWanted)
	case entry != "":
		_ = in.watcher.Add(filepath.Dir(entry)) // on failure the caller's backoff is still correct
	}
}

// reroute returns the directory that w was the last to need, if any.
func (in *instance) reroute(w *Watch, entry string) (unused string) {
	in.routes.Lock()
	defer in.routes.Unlock()
	old := w.entry
	w.entry = entry
	delete(in.watches[old], w)
	if len(in.watches[old]) == 0 {
		delete(in.watches, old)
	}
	if entry != "" {
		if in.watches[entry] == nil {
			in.watches[entry] = map[*Watch]bool{}
		}
		in.watches[entry][w] = true
		in.dirs[filepath.Dir(entry)]++
	}
	if old == "" {
		return ""
	}
	dir := filepath.Dir(old)
	in.dirs[dir]--
	if in.dirs[dir] > 0 {
		return ""
	}
	delete(in.dirs, dir)
	return dir
}

func (in *instance) isWanted() bool { return in.spare && len(in.watches) > 0 }

func (in *instance) recount() {
	if time.Now().Before(in.recountAt) {
		return
	}
	in.spare = hasSpare()
	in.recountAt = time.Now().Add(recountWhileSpare)
	if !in.spare {
		in.recountAt = time.Now().Add(recountWhileScarce)
	}
}

// open leaves in.watcher nil if no instance can be spared.
func (in *instance) open() {
	if in.watcher != nil || !in.spare {
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		in.watcher = watcher
		go in.dispatch(watcher)
	}
}

func (in *instance) closeUnlessWanted() {
	in.control.Lock()
	defer in.control.Unlock()
	if in.watcher != nil && !in.isWanted() {
		in.watcher.Close()
		in.watcher = nil
	}
}

// dispatch passes the watcher's events on until it is closed.
func (in *instance) dispatch(watcher *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			if event.Op != fsnotify.Write {
				in.notify(filepath.Clean(event.Name), event.Has(fsnotify.Remove|fsnotify.Rename))
			}
		case <-watcher.Errors: // events were lost, which the callers' backoff makes up for
		}
	}
}

// notify tells the watches of path and, if that is a directory which has gone, those of its entries.
func (in *instance) notify(path string, gone bool) {
	in.routes.Lock()
	defer in.routes.Unlock()
	for w := range in.watches[path] {
		w.notify()
	}
	if !gone || in.dirs[path] == 0 {
		return
	}
	for entry, watches := range in.watches {
		for w := range watches {
			if filepath.Dir(entry) == path {
				w.notify()
			}
		}
	}
}
