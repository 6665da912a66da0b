package dial_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestLiveSocketsConnectsToNoneAndListsOnlyThoseWithAListener(t *testing.T) {
	root := testenv.Dir(t)
	for _, variable := range []string{"HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "COLIMA_HOME"} {
		t.Setenv(variable, root)
	}
	listen := func(path string) *net.UnixListener {
		_ = os.MkdirAll(filepath.Dir(root+path), 0o700) // listening reports its failure
		_ = os.Remove(root + path)
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: root + path})
		if err != nil {
			t.Fatal(err)
		}
		listener.SetUnlinkOnClose(false)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	// The kernel's table has this path for a listener, but the file there is a dead daemon's.
	listen("/run/crio/crio.sock")
	listen("/run/crio/crio.sock").Close()
	// The table has this one under another path, as it has a socket that is mounted into a container.
	activated := listen("/elsewhere")
	if err := os.Rename(root+"/elsewhere", root+"/run/cri-dockerd.sock"); err != nil {
		t.Fatal(err)
	}

	if live := dial.LiveSockets(root); len(live) != 1 || live[0].Path != root+"/run/cri-dockerd.sock" {
		t.Errorf("got %v", live)
	}
	_ = activated.SetDeadline(time.Now().Add(50 * time.Millisecond))
	if _, err := activated.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a connection was made, which starts a socket-activated daemon: %v", err)
	}
}
