package dial

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// foreignCloseLimit is how long Close waits for a caller's stream, whose methods may never return.
const foreignCloseLimit = 10 * time.Millisecond

// Adopt makes a connection with working deadlines out of a stream. Closing it closes the stream, and waits
// for the goroutines that copy it, so closing the stream must end its reads and writes.
func Adopt(stream io.ReadWriteCloser) net.Conn { return adopt(stream) }

func adopt(stream io.ReadWriteCloser) *adopted {
	near, far := net.Pipe()
	conn := &adopted{Conn: near, stream: stream}
	conn.copiers.Go(func() {
		_, err := io.Copy(far, struct{ io.Reader }{stream})
		conn.mu.Lock()
		conn.readErr = err
		conn.mu.Unlock()
		far.Close()
	})
	conn.copiers.Go(func() {
		// A failed write must not hide what the server said before it hung up.
		_, _ = io.Copy(struct{ io.Writer }{stream}, far)
		_, _ = io.Copy(io.Discard, far)
	})
	return conn
}

type adopted struct {
	net.Conn
	stream    io.Closer
	copiers   sync.WaitGroup
	closeOnce sync.Once

	mu      sync.Mutex
	readErr error // why the stream ended, which the pipe would report as EOF
}

func (c *adopted) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.readErr != nil {
			return n, c.readErr
		}
	}
	return n, err
}

func (c *adopted) Close() error {
	c.closeOnce.Do(func() {
		c.Conn.Close() // first, so that a reader does not take the end for the server's
		c.stream.Close()
		c.copiers.Wait()
	})
	return nil
}

// adoptForeign is [Adopt] for a caller's stream. Goroutines that are stuck in its methods are left behind.
func adoptForeign(stream io.ReadWriteCloser) net.Conn { return &foreignConn{adopted: adopt(stream)} }

type foreignConn struct {
	*adopted
	closeOnce sync.Once
}

func (c *foreignConn) Close() error {
	c.closeOnce.Do(func() {
		c.Conn.Close() // reads and writes fail from here on, however long the rest takes
		closed := make(chan struct{})
		go func() {
			defer close(closed)
			c.adopted.Close()
		}()
		select {
		case <-closed:
		case <-time.After(foreignCloseLimit):
		}
	})
	return nil
}
