package container

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
	"testing/iotest"
)

func FuzzDemux(f *testing.F) {
	f.Add([]byte("out"), []byte("err"), []byte("\x01\x00\x00\x00\xff\xff\xff\xffshort"))
	f.Fuzz(func(t *testing.T, stdout, stderr, garbage []byte) {
		frame := func(stream byte, data []byte) []byte {
			return append(binary.BigEndian.AppendUint32([]byte{stream, 0, 0, 0}, uint32(len(data))), data...)
		}
		frames := bytes.Join([][]byte{frame(1, stdout), frame(2, stderr), frame(1, stdout), garbage}, nil)
		var gotErr bytes.Buffer
		got, _ := io.ReadAll(demux(io.NopCloser(iotest.OneByteReader(bytes.NewReader(frames))), &gotErr))
		if !bytes.HasPrefix(got, bytes.Repeat(stdout, 2)) || !bytes.HasPrefix(gotErr.Bytes(), stderr) || len(got)+gotErr.Len() > len(frames) {
			t.Errorf("got %q and %q", got, &gotErr)
		}
	})
}

func TestEndsBoot(t *testing.T) {
	for line, want := range map[string]bool{
		"[  OK  ] Reached target \x1b[0;1;39mMulti-User System\x1b[0m.":     true,
		"[  OK  ] Reached target multi-user.target - Multi-User System.":    true,
		"INFO: detected cgroup v1":                                          true,
		"INFO: detected cgroup v2":                                          false,
		"Queued start job for default target multi-user.target.":            false,
		"[  OK  ] Stopped target multi-user.target - Multi-User System.":    false,
		"[  OK  ] Reached target sysinit.target - System Initialization.\r": false,
	} {
		if endsSystemdBoot(line) != want {
			t.Errorf("%q is not %t", line, want)
		}
	}
}
