package dial

import (
	"context"
	"errors"
	"io/fs"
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

// Local is the route to this machine's sockets and named pipes.
type Local struct {
	wake func()

	mu      sync.Mutex
	sockets map[string]*localSocket
	armedAt time.Time
	// changed says that the watches may have to move.
	changed atomic.Bool
}

// localSocket is what the last connection attempt found at a path.
type localSocket struct {
	file    fs.FileInfo // nil for nothing
	refused bool
	watch   *inotify.Watch
}

// NewLocal returns a route that, after [Local.Watch], calls wake when a socket has changed.
func NewLocal(wake func()) *Local {
	return &Local{wake: wake, sockets: map[string]*localSocket{}}
}

// Connect implements [Route].
func (l *Local) Connect(ctx context.Context, paths []string, _ Protocol) ([]Outcome, error) {
	return inTurn(paths, func(path string) Outcome { return l.connect(ctx, path) }), nil
}

func (l *Local) connect(ctx context.Context, path string) Outcome {
	if isPipe(path) {
		conn, refusal := connectPipe(ctx, path)
		return Outcome{Conn: conn, Refusal: refusal}
	}
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		l.remember(path, nil, false)
		return Outcome{Refusal: causedBy(err, Missing(path))}
	}
	instance := instanceOf(path, file)
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	l.remember(path, file, isRefused(err))
	switch {
	case err != nil:
		return Outcome{Refusal: explainLocal(err, path), Instance: instance}
	case file == nil: // stat failed
		return Outcome{Conn: &Conn{Conn: conn}}
	}
	replaced := func() bool { return isReplaced(path, file) }
	return Outcome{Conn: &Conn{Conn: conn, Instance: instance, replaced: replaced}, Instance: instance}
}

func (l *Local) remember(path string, file fs.FileInfo, refused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sockets[path] == nil {
		l.sockets[path] = &localSocket{}
		l.changed.Store(true)
	}
	l.sockets[path].file = file
	l.sockets[path].refused = refused
}

// Watch asks for a wake when a socket is no longer what the last Connect found.
func (l *Local) Watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A watch has to move only after a notice, or after a mount over its directory. That gives none, so it is checked every 2 s.
	changed := l.changed.Swap(false)
	if !changed && time.Since(l.armedAt) < 2*time.Second {
		return
	}
	l.armedAt = time.Now()
	for path, socket := range l.sockets {
		if socket.watch == nil {
			socket.watch = inotify.New(path, l.notice)
		}
		socket.watch.Arm()
		if hasChanged(path, socket.file) {
			// Record the change here: the next Connect may stop at an earlier socket, and this one would wake every sleep.
			socket.file, _ = os.Stat(path)
			l.notice()
		} else if socket.refused && socket.file != nil && time.Since(socket.file.ModTime()).Abs() < 50*time.Millisecond {
			// A server makes the file with bind, and only then calls listen, which gives no notice.
			time.AfterFunc(5*time.Millisecond, l.notice)
		}
	}
}

func (l *Local) notice() {
	l.changed.Store(true)
	l.wake()
}

// Close ends the watches.
func (l *Local) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, socket := range l.sockets {
		if socket.watch != nil {
			socket.watch.Stop()
		}
	}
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

// isReplaced is for a socket with an open connection, which keeps its inode's number from being used again.
func isReplaced(path string, before fs.FileInfo) bool {
	now, _ := os.Stat(path)
	return now == nil || !os.SameFile(now, before)
}

// hasChanged is also true after a touch, which costs only an early attempt.
func hasChanged(path string, before fs.FileInfo) bool {
	now, _ := os.Stat(path)
	if now == nil || before == nil {
		return (now == nil) != (before == nil)
	}
	// An inode's number is soon used again.
	return !os.SameFile(now, before) || !now.ModTime().Equal(before.ModTime())
}

// explainLocal looks at the file, since the kernel refuses a directory or a file as it does a stale socket.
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
