package container

import (
	"bufio"
	"encoding/binary"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/runtimewait/runtimewait/internal/dial"
)

// demux returns the stdout in the frames of a container or command that has no terminal.
// With a nil stderr, that stream is in it too. Closing it closes frames.
func demux(frames io.ReadCloser, stderr io.Writer) io.ReadCloser {
	reader, stdout := io.Pipe()
	if stderr == nil {
		stderr = stdout
	}
	go func() {
		_, err := stdcopy.StdCopy(stdout, stderr, &frameLimiter{frames: bufio.NewReader(frames)})
		stdout.CloseWithError(err)
	}()
	return demuxed{reader, frames}
}

type demuxed struct {
	*io.PipeReader
	frames io.Closer
}

func (d demuxed) Close() error {
	d.PipeReader.Close()
	return d.frames.Close()
}

// frameLimiter refuses a frame past the size limit, since stdcopy allocates whatever a header claims.
type frameLimiter struct {
	frames *bufio.Reader
	left   int // of the frame that is being read
}

func (f *frameLimiter) Read(p []byte) (int, error) {
	const headerSize = 8
	if f.left == 0 {
		header, err := f.frames.Peek(headerSize)
		if err != nil {
			return 0, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if size > dial.MaxReply {
			return 0, dial.ErrTooLarge
		}
		f.left = headerSize + int(size)
	}
	n, err := f.frames.Read(p[:min(len(p), f.left)])
	f.left -= n
	return n, err
}
