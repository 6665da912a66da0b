package dial

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/inotify"
)

// Local is the route to this machine's sockets and named pipes. It uses the file system only behind a [Guard].
type Local struct {
	wake func()

	mu      sync.Mutex // never held over a system call
	sockets map[string]*localSocket

	// changed says that the watches may have to move.
	changed atomic.Bool
	armedAt time.Time
	// watching guards each use of the sockets' watches.
	watching Guard[bool]
}

type localSocket struct {
	connecting Guard[Outcome]
	// abandoned says that the latest connection attempt did not return in time.
	abandoned atomic.Bool
	watch     *inotify.Watch
	found     atomic.Pointer[finding]
}

// finding is what the latest connection attempt found at a path.
type finding struct {
	file    fs.FileInfo // nil for nothing
	refused bool
}

// hangs reports whether an attempt is still stuck in the file system.
func (s *localSocket) hangs() bool { return s.abandoned.Load() && len(s.connecting.busy) > 0 }

// NewLocal returns a route that, after [Local.Watch], calls wake when a socket has changed.
func NewLocal(wake func()) *Local {
	return &Local{wake: wake, sockets: map[string]*localSocket{}, watching: NewGuard[bool]()}
}

// Connect implements [Route].
func (l *Local) Connect(ctx context.Context, paths []string, _ Protocol) ([]Outcome, error) {
	return inTurn(paths, func(path string) Outcome {
		if isPipe(path) {
			conn, refusal := connectPipe(ctx, path)
			return Outcome{Conn: conn, Refusal: refusal}
		}
		if len(paths) == 1 {
			return l.socket(path).connect(ctx, path)
		}
		// A path that hangs must leave time for those after it.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return l.socket(path).connect(ctx, path)
	}), nil
}

func (l *Local) socket(path string) *localSocket {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sockets[path] == nil {
		l.sockets[path] = &localSocket{connecting: NewGuard[Outcome]()}
		l.changed.Store(true)
	}
	return l.sockets[path]
}

func (s *localSocket) connect(ctx context.Context, path string) Outcome {
	if s.hangs() {
		return Outcome{Refusal: fileSystemSilent(path)}
	}
	began := time.Now()
	outcome, err := s.connecting.Call(ctx, func() (Outcome, error) { return s.dial(ctx, path), nil }, func(late Outcome) {
		if late.Conn != nil {
			late.Conn.Close()
		}
	})
	s.abandoned.Store(err != nil && time.Since(began) >= patience)
	switch {
	case s.abandoned.Load():
		return Outcome{Refusal: fileSystemSilent(path)}
	case err != nil:
		return Outcome{Refusal: explain(err, "unix", path)}
	}
	return outcome
}

func (s *localSocket) dial(ctx context.Context, path string) Outcome {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.found.Store(&finding{})
		return Outcome{Refusal: causedBy(err, Missing(path))}
	}
	instance := instanceOf(path, file)
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	s.found.Store(&finding{file, isRefused(err)})
	switch {
	case err != nil:
		return Outcome{Refusal: explainLocal(cutShort(ctx, err), path), Instance: instance}
	case file == nil: // stat failed
		return Outcome{Conn: &Conn{Conn: conn}}
	}
	instance = instanceOf(path, file) // a new daemon may have replaced a dead one's socket just before the dial
	return Outcome{Conn: &Conn{Conn: conn, Instance: instance, replaced: replacedSince(path, file)}, Instance: instance}
}

// Watch asks for a wake when a socket is no longer what the last Connect found. It is for one goroutine.
func (l *Local) Watch() {
	// A watch has to move only after a notice, or after a mount over its directory. That gives none, so it is checked every 2 s.
	changed := l.changed.Swap(false)
	if !changed && time.Since(l.armedAt) < 2*time.Second {
		return
	}
	l.armedAt = time.Now()
	l.watching.Briefly(func() bool {
		for path, socket := range l.snapshot() {
			l.arm(path, socket)
		}
		return true
	})
}

func (l *Local) snapshot() map[string]*localSocket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.sockets)
}

func (l *Local) arm(path string, socket *localSocket) {
	found := socket.found.Load()
	if found == nil || socket.hangs() {
		return
	}
	if socket.watch == nil {
		socket.watch = inotify.New(path, l.notice)
	}
	socket.watch.Arm()
	file, _ := os.Stat(path) // nil stands for no file
	switch {
	case differ(file, found.file):
		// Record the change here: the next Connect may stop at an earlier socket, and this one would wake every sleep.
		socket.found.Store(&finding{file, found.refused})
		l.notice()
	case found.refused && file != nil && time.Since(file.ModTime()).Abs() < 50*time.Millisecond:
		// A server makes the file with bind, and only then calls listen, which gives no notice.
		time.AfterFunc(5*time.Millisecond, l.notice)
	}
}

func (l *Local) notice() {
	l.changed.Store(true)
	l.wake()
}

// Close ends the watches.
func (l *Local) Close() {
	if l.armedAt.IsZero() {
		return
	}
	Briefly(func() {
		l.watching.busy <- struct{}{} // never given back, so that nothing is armed afterwards
		for _, socket := range l.snapshot() {
			if socket.watch != nil {
				socket.watch.Stop()
			}
		}
	})
	l.armedAt = time.Time{}
}

// instanceOf tells the socket from an earlier one at the same path. The inode's number would not, since it is soon used again.
func instanceOf(path string, file fs.FileInfo) string {
	if file == nil {
		return ""
	}
	created, known := creationTime(path)
	if !known {
		created = file.ModTime() // touch changes this too
	}
	return strconv.FormatInt(created.UnixNano(), 10)
}

// replacedSince is for a socket with an open connection, which keeps its inode's number from being used again.
func replacedSince(path string, before fs.FileInfo) func() bool {
	guard := NewGuard[bool]()
	return func() bool {
		return guard.Briefly(func() bool {
			now, _ := os.Stat(path)
			return now == nil || !os.SameFile(now, before)
		})
	}
}

// differ takes nil for no file. It is also true after a touch, which costs only an early attempt.
func differ(now, before fs.FileInfo) bool {
	if now == nil || before == nil {
		return (now == nil) != (before == nil)
	}
	// An inode's number is soon used again.
	return !os.SameFile(now, before) || !now.ModTime().Equal(before.ModTime())
}

// explainLocal examines the file, since the kernel refuses a directory or a file as it does a stale socket.
func explainLocal(err error, path string) *fault.Error {
	file, statErr := os.Stat(path)
	switch {
	case errors.Is(statErr, fs.ErrNotExist):
		return causedBy(err, Missing(path))
	case errors.Is(statErr, syscall.ENOTDIR):
		parent, _ := nearestExisting(path)
		return fault.Wrapf(fault.NotASocket, err, "%s is a file, so %s cannot exist", parent, path)
	case statErr == nil && file.IsDir():
		return NotASocket(path, "directory")
	case statErr == nil && file.Mode()&(fs.ModeSocket|fs.ModeIrregular) == 0:
		return NotASocket(path, "file")
	case errors.Is(err, fs.ErrPermission):
		return causedBy(err, Forbidden(path, ownerAndCaller(path)))
	}
	return explain(err, "unix", path)
}

// nearestExisting returns path, or the closest of its parents that the caller can see.
func nearestExisting(path string) (string, fs.FileInfo) {
	for {
		info, err := os.Stat(path)
		if err == nil || filepath.Dir(path) == path {
			return path, info
		}
		path = filepath.Dir(path)
	}
}
