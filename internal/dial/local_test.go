//go:build unix

package dial_test

import (
	"net"
	"slices"
	"testing"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestLocalTriesSocketsInTurnAndSaysWhyEachRefused(t *testing.T) {
	dir := testenv.Dir(t)
	listen := func(name string) *net.UnixListener {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: dir + name})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	stale, live := listen("/stale"), listen("/live")
	stale.SetUnlinkOnClose(false)
	stale.Close()
	testenv.WriteFile(t, dir+"/file", "")

	paths := []string{dir + "/absent", dir, dir + "/file", dir + "/file/below", dir + "/stale", dir + "/live", dir + "/untried"}
	outcomes, err := dial.NewLocal(func() {}).Connect(t.Context(), paths, dial.GRPC)
	if err != nil || len(outcomes) != 6 || outcomes[5].Conn == nil {
		t.Fatalf("want it to stop at the live socket, got %+v and %v", outcomes, err)
	}
	conn := outcomes[5].Conn
	defer conn.Close()
	want := []*fault.Kind{fault.SocketMissing, fault.NotASocket, fault.NotASocket, fault.NotASocket, fault.SocketRefused}
	if !slices.EqualFunc(outcomes[:5], want, func(o dial.Outcome, kind *fault.Kind) bool { return o.Refusal.Kind == kind }) {
		t.Errorf("want the kinds %v, got %+v", want, outcomes)
	}
	if outcomes[0].Instance != "" || outcomes[4].Instance == "" || outcomes[5].Instance != conn.Instance {
		t.Errorf("want an instance for each socket file, and none without a file, got %+v", outcomes)
	}
	if conn.Replaced() {
		t.Error("a socket that is still there counts as replaced")
	}
	if live.Close(); !conn.Replaced() {
		t.Error("a socket that was removed does not count as replaced")
	}
}
