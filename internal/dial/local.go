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

// Local is the route to this machine's sockets and named pipes. It uses the file system only
// in goroutines that it can leave behind.
type Local struct {
	wake func()

	mu      sync.Mutex // never held over a system call
	sockets map[string]localSocket

	// changed says that the watches may have to move.
	changed atomic.Bool
	// armedAt is when the watches were last armed, and armedCount for how many sockets.
	armedAt    time.Time
	armedCount int
	arming     Guard[bool]

	watchesMu sync.Mutex
	watches   map[string]*inotify.Watch
	closed    bool
}

// localSocket is what the last connection attempt found at a path.
type localSocket struct {
	file    fs.FileInfo // nil for nothing
	refused bool
	// firstTry and lastTry are the starts of the attempts since then, none of which has returned.
	firstTry, lastTry time.Time
}

// NewLocal returns a route that, after [Local.Watch], calls wake when a socket has changed.
func NewLocal(wake func()) *Local {
	return &Local{wake: wake, sockets: map[string]localSocket{}, arming: NewGuard[bool](), watches: map[string]*inotify.Watch{}}
}

// Connect implements [Route].
func (l *Local) Connect(ctx context.Context, paths []string, _ Protocol) ([]Outcome, error) {
	return searchPaths(ctx, paths, func(path string) Outcome { return l.connect(ctx, path) }), nil
}

func (l *Local) connect(ctx context.Context, path string) Outcome {
	if isPipe(path) {
		conn, refusal := connectPipe(ctx, path)
		return Outcome{Conn: conn, Refusal: refusal}
	}
	mayTry := l.beginTry(path)
	if !mayTry {
		return Outcome{Refusal: fileSystemSilent(path)}
	}
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		l.remember(path, nil, false)
		return Outcome{Refusal: causedBy(err, Missing(path))}
	}
	instance := instanceOf(path, file)
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	defer l.remember(path, file, isRefused(err)) // last, since explainLocal can hang too
	switch {
	case err != nil:
		return Outcome{Refusal: explainLocal(cutShort(ctx, err), path), Instance: instance}
	case file == nil: // stat failed
		return Outcome{Conn: &Conn{Conn: conn}}
	}
	return Outcome{Conn: &Conn{Conn: conn, Instance: instance, replaced: replacedSince(path, file)}, Instance: instance}
}

// beginTry reports whether path may be tried now. Each attempt that hangs keeps a thread, so such a path
// is tried less and less often. It is not given up, since it may be mounted afresh.
func (l *Local) beginTry(path string) bool {
	const shortestPause = 10 * time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	socket := l.sockets[path]
	now := time.Now()
	if socket.firstTry.IsZero() {
		socket.firstTry = now
	}
	hangs := now.Sub(socket.firstTry) >= patience
	if hangs && now.Sub(socket.lastTry) < max(shortestPause, socket.lastTry.Sub(socket.firstTry)) {
		return false
	}
	socket.lastTry = now
	l.sockets[path] = socket
	return true
}

func (l *Local) remember(path string, file fs.FileInfo, refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sockets[path] = localSocket{file: file, refused: refused}
}

// Watch asks for a wake when a socket is no longer what the last Connect found. It is for one goroutine.
func (l *Local) Watch() {
	l.mu.Lock()
	count := len(l.sockets)
	l.mu.Unlock()
	// A watch has to move only after a notice, or after a mount over its directory. That gives none, so it is checked every 2 s.
	changed := l.changed.Swap(false)
	if !changed && count == l.armedCount && time.Since(l.armedAt) < 2*time.Second {
		return
	}
	l.armedAt = time.Now()
	l.armedCount = count
	l.arming.Briefly(l.armAll)
}

func (l *Local) armAll() bool {
	l.watchesMu.Lock()
	defer l.watchesMu.Unlock()
	l.mu.Lock()
	sockets := maps.Clone(l.sockets)
	l.mu.Unlock()
	for path, socket := range sockets {
		// Where an attempt has not returned, this would hang too.
		if socket.firstTry.IsZero() && !l.closed {
			l.arm(path, socket)
		}
	}
	return true
}

func (l *Local) arm(path string, socket localSocket) {
	if l.watches[path] == nil {
		l.watches[path] = inotify.New(path, l.notice)
	}
	l.watches[path].Arm()
	file, _ := os.Stat(path) // nil stands for no file
	switch {
	case differ(file, socket.file):
		// Record the change here: the next Connect may stop at an earlier socket, and this one would wake every sleep.
		l.remember(path, file, socket.refused)
		l.notice()
	case socket.refused && file != nil && time.Since(file.ModTime()).Abs() < 50*time.Millisecond:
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
		l.watchesMu.Lock()
		defer l.watchesMu.Unlock()
		l.closed = true
		for _, watch := range l.watches {
			watch.Stop()
		}
	})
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
