package container

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/runtimewait/runtimewait/internal/dial"
)

// demux returns the stdout in the frames of a container or command that has no terminal. Reading it also copies
// the other stream to stderr; with a nil stderr, that stream is in it too. Closing it closes frames.
//
// stdcopy.StdCopy does the same, but it would need a goroutine, and it allocates whatever size a frame claims.
func demux(frames io.ReadCloser, stderr io.Writer) io.ReadCloser {
	return &demuxer{ReadCloser: frames, stderr: stderr}
}

type demuxer struct {
	io.ReadCloser
	stderr io.Writer

	// stream and left describe the frame that is being read.
	stream stdcopy.StdType
	left   int
}

func (d *demuxer) Read(p []byte) (int, error) {
	for len(p) > 0 {
		if d.left == 0 {
			if err := d.readHeader(); err != nil {
				return 0, err
			}
			continue
		}
		n, err := d.ReadCloser.Read(p[:min(len(p), d.left)])
		d.left -= n
		if d.stream != stdcopy.Stderr || d.stderr == nil {
			return n, err
		}
		_, _ = d.stderr.Write(p[:n]) // stdout is still wanted if this fails
		if err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// readHeader reads the start of a frame: its stream, three zeros, and its size.
func (d *demuxer) readHeader() error {
	var header [8]byte
	_, err := io.ReadFull(d.ReadCloser, header[:])
	size := binary.BigEndian.Uint32(header[4:])
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return io.EOF
	case err != nil:
		return err
	case stdcopy.StdType(header[0]) > stdcopy.Stderr:
		return errors.New("the engine sent something other than output")
	case size > dial.MaxReply:
		return dial.ErrTooLarge
	}
	d.stream = stdcopy.StdType(header[0])
	d.left = int(size)
	return nil
}
