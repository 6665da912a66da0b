package dial

import (
	"errors"
	"io"
	"net"
	"sync"
)

// Adopt makes a connection with working deadlines, and a Close that never blocks, out of any stream.
func Adopt(stream io.ReadWriteCloser) net.Conn {
	near, far := net.Pipe()
	conn := &adopted{Conn: near, stream: stream}
	go func() {
		_, err := io.Copy(far, struct{ io.Reader }{stream})
		conn.mu.Lock()
		conn.readErr = err
		conn.mu.Unlock()
		far.Close()
	}()
	go func() {
		// A failed write must not hide what the server said before it hung up.
		_, _ = io.Copy(struct{ io.Writer }{stream}, far)
		_, _ = io.Copy(io.Discard, far)
	}()
	return conn
}

type adopted struct {
	net.Conn
	stream    io.Closer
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
	c.closeOnce.Do(func() { go c.stream.Close() })
	return c.Conn.Close()
}
