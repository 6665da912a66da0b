package inotify

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// linger lets waits that follow one another share an instance, since closing one takes up to 18 ms.
const linger = 10 * time.Millisecond

const (
	// reserve is how many instances are left to others. A runtime and a kubelet need about ten to start.
	reserve = 16
	// An instance is given back soon after others have used up the rest. Counting takes the last ones
	// for a moment, so once they are scarce it is repeated only seldom.
	recountWhileSpare  = 2 * time.Second
	recountWhileScarce = time.Minute
)

var shared = instance{watches: map[string]map[string]map[*Watch]bool{}}

// instance is the process's watcher. It is open while there are watches, and the user has instances to spare.
type instance struct {
	// control is held over calls into fsnotify, which may wait for dispatch; dispatch takes only routes.
	control sync.Mutex
	watcher *fsnotify.Watcher
	closing bool
	idle    *time.Timer
	// spare is the result of the latest count, which holds until recountAt.
	spare     bool
	recountAt time.Time
	// dispatcher is the goroutine that passes the watcher's events on.
	dispatcher sync.WaitGroup

	routes  sync.Mutex
	watches map[string]map[string]map[*Watch]bool // by directory, then by entry
}

// move points w at entry, or at nothing for "", and reports whether that is a change.
func (in *instance) move(w *Watch, entry string) bool {
	in.control.Lock()
	defer in.control.Unlock()
	moved := entry != w.entry
	if moved {
		unused := in.reroute(w, entry)
		if unused != "" && in.watcher != nil {
			_ = in.watcher.Remove(unused) // it may have gone with its directory
		}
	}
	if entry != "" {
		in.recount()
		in.open()
	}
	switch {
	case in.watcher == nil:
	case !in.isWanted():
		in.idle.Reset(linger)
	case entry != "":
		_ = in.watcher.Add(filepath.Dir(entry)) // on failure the caller's backoff is still correct
	}
	return moved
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

// reroute returns the directory that w was the last to need, if any.
func (in *instance) reroute(w *Watch, entry string) (unused string) {
	in.routes.Lock()
	defer in.routes.Unlock()
	if entry != "" {
		dir := filepath.Dir(entry)
		if in.watches[dir] == nil {
			in.watches[dir] = map[string]map[*Watch]bool{}
		}
		if in.watches[dir][entry] == nil {
			in.watches[dir][entry] = map[*Watch]bool{}
		}
		in.watches[dir][entry][w] = true
	}
	old := w.entry
	dir := filepath.Dir(old)
	w.entry = entry
	if old == "" {
		return ""
	}
	delete(in.watches[dir][old], w)
	if len(in.watches[dir][old]) == 0 {
		delete(in.watches[dir], old)
	}
	if len(in.watches[dir]) > 0 {
		return ""
	}
	delete(in.watches, dir)
	return dir
}

// open leaves in.watcher nil if no inotify instance is to be had.
func (in *instance) open() {
	if in.watcher != nil || in.closing || !in.spare {
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	in.watcher = watcher
	in.idle = time.AfterFunc(linger, in.closeIfIdle)
	in.dispatcher.Go(func() { in.dispatch(watcher) })
}

func (in *instance) closeIfIdle() {
	in.control.Lock()
	watcher := in.watcher
	if watcher == nil || in.isWanted() {
		in.control.Unlock()
		return
	}
	in.watcher = nil
	in.closing = true
	in.control.Unlock()

	watcher.Close()
	in.dispatcher.Wait()

	in.control.Lock()
	in.closing = false
	in.control.Unlock()
	in.notifyAll() // whoever came meanwhile has to arm again
}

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
		case _, open := <-watcher.Errors:
			if !open {
				return
			}
			in.notifyAll() // events were lost
		}
	}
}

func (in *instance) notify(path string, gone bool) {
	in.routes.Lock()
	defer in.routes.Unlock()
	for w := range in.watches[filepath.Dir(path)][path] {
		w.notify()
	}
	if gone {
		notifyDir(in.watches[path])
	}
}

func (in *instance) notifyAll() {
	in.routes.Lock()
	defer in.routes.Unlock()
	for _, entries := range in.watches {
		notifyDir(entries)
	}
}

func notifyDir(entries map[string]map[*Watch]bool) {
	for _, watches := range entries {
		for w := range watches {
			w.notify()
		}
	}
}
