package engine

import (
	"encoding/binary"
	"io"
)

// demux splits the frames of a container or command that has no terminal. Reading gives stdout.
type demux struct {
	frames io.Reader
	stderr io.Writer // nil to read it with stdout
	left   int64     // of the frame that is being read
}

func (d *demux) Read(p []byte) (int, error) {
	const stdoutStream = 1
	for d.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(d.frames, header[:]); err != nil {
			return 0, err
		}
		size := int64(binary.BigEndian.Uint32(header[4:]))
		if header[0] == stdoutStream || d.stderr == nil {
			d.left = size
		} else if _, err := io.CopyN(d.stderr, d.frames, size); err != nil {
			return 0, err
		}
	}
	n, err := d.frames.Read(p[:min(int64(len(p)), d.left)])
	d.left -= int64(n)
	return n, err
}
