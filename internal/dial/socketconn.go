package dial

import (
	"io/fs"
	"net"
	"sync"
	"time"
)

const replacedCheckInterval = 100 * time.Millisecond

// socketConn closes itself when its socket file is replaced, so that a hung daemon does not hide its successor.
type socketConn struct {
	net.Conn
	path string
	file fs.FileInfo

	mu    sync.Mutex
	timer *time.Timer // nil once closed
}

func newSocketConn(conn net.Conn, path string, file fs.FileInfo) net.Conn {
	c := &socketConn{Conn: conn, path: path, file: file}
	c.mu.Lock()
	defer c.mu.Unlock()
	if file == nil { // it could not be looked at before the dial
		_, c.file = nearestExisting(path)
	}
	c.timer = time.AfterFunc(replacedCheckInterval, c.check)
	return c
}

func (c *socketConn) check() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		return
	}
	if Replaced(c) {
		c.Conn.Close()
		return
	}
	c.timer.Reset(replacedCheckInterval)
}

func (c *socketConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
	return c.Conn.Close()
}

// Replaced reports whether conn was made to a local socket file that has since gone or been made anew.
func Replaced(conn net.Conn) bool {
	c, ok := conn.(*socketConn)
	return ok && hasChanged(c.path, c.file)
}
