package target

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	testenv.Enter()
	m.Run()
}

type dockerClient func(context.Context) (net.Conn, error)

func (c dockerClient) Dialer() func(context.Context) (net.Conn, error) { return c }

// unusedTransports returns options whose functions fail the test, since resolving reaches nothing.
func unusedTransports(t *testing.T) (dialer, exec, client Options) {
	used := func() error {
		t.Error("resolving used a transport")
		return io.EOF
	}
	dialer.Dialer = func(context.Context, string, string) (net.Conn, error) { return nil, used() }
	exec.Exec = func(context.Context, []string, io.Writer, io.Writer) error { return used() }
	client.DockerClient = dockerClient(func(context.Context) (net.Conn, error) { return nil, used() })
	return dialer, exec, client
}

func TestThisMachineNeverStandsInForANode(t *testing.T) {
	dialer, exec, client := unusedTransports(t)
	for _, c := range []struct {
		endpoint       string
		options        Options
		local, hasNode bool
	}{
		{"./x.sock", Options{}, true, true},
		{"tcp://127.0.0.1:1", Options{}, false, false},
		{"ssh://node.invalid", Options{}, false, true},
		{"container://node", client, false, true},
		{"auto", client, false, false},
		{"/x.sock", dialer, false, false},
		{"/x.sock", exec, false, true},
	} {
		got, err := Resolve(t.Context(), c.endpoint, &c.options)
		if err != nil {
			t.Fatalf("%s: %v", c.endpoint, err)
		}
		got.Close()
		if got.Subject().Local != c.local || (got.Host() != nil) != c.hasNode {
			t.Errorf("%s: want local=%t and node=%t, got %+v", c.endpoint, c.local, c.hasNode, got.Subject())
		}
	}
}

func TestAnOptionThatWouldBeIgnoredIsRefused(t *testing.T) {
	dialer, exec, client := unusedTransports(t)
	for endpoint, options := range map[string]Options{
		"container://node": dialer, "ssh://node.invalid": exec, "tcp://127.0.0.1:1": exec, "./x.sock": dialer, "/x.sock": client,
		"http://127.0.0.1:1": {TLS: &dial.TLS{}},
	} {
		if _, err := Resolve(t.Context(), endpoint, &options); !fault.Is(err, fault.BadOption) {
			t.Errorf("%s: got %v, want an invalid option", endpoint, err)
		}
	}
}
