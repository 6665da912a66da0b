package ssh

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/text"
)

const dialStdio = "dial-stdio"

// DockerStdio is the route that the docker CLI takes to an ssh host: "docker system dial-stdio" there.
// That finds the remote user's own daemon, and is often the only command that the host allows.
type DockerStdio struct {
	Shell node.Shell
	// Socket is the daemon's on the host, or "" for the one that the host's docker CLI chooses.
	Socket string
	// Fallback is used on a host that has no docker CLI. It is nil before a docker command, which has no other way.
	Fallback dial.Route

	unusable atomic.Bool
}

// Connect implements [dial.Route]. The docker CLI chooses the daemon, so its refusal is the error, whatever the addresses.
func (d *DockerStdio) Connect(ctx context.Context, addresses []string, protocol dial.Protocol) ([]dial.Outcome, error) {
	if d.unusable.Load() {
		return d.fallBack(ctx, addresses, protocol)
	}
	conn, refusal, err := d.connect(ctx, addresses[0])
	switch {
	case err != nil:
		return nil, err
	case conn != nil:
		return []dial.Outcome{{Address: addresses[0], Conn: conn}}, nil
	case d.Fallback != nil && errors.Is(refusal, exec.ErrNotFound):
		return d.fallBack(ctx, addresses, protocol)
	}
	return nil, refusal
}

// fallBack gives the docker CLI another try after a failure: the host may allow only that, and be installing it.
func (d *DockerStdio) fallBack(ctx context.Context, addresses []string, protocol dial.Protocol) ([]dial.Outcome, error) {
	outcomes, err := d.Fallback.Connect(ctx, addresses, protocol)
	d.unusable.Store(err == nil)
	return outcomes, err
}

// connect returns a connection, a refusal, or an error if the host was not reached.
func (d *DockerStdio) connect(ctx context.Context, address string) (*dial.Conn, *fault.Error, error) {
	argv := []string{"docker", "system", dialStdio}
	if d.Socket != "" {
		argv = []string{"docker", "--host", "unix://" + d.Socket, "system", dialStdio}
	}
	process, err := d.Shell.Start(ctx, argv)
	if err != nil {
		return nil, nil, err
	}
	// The command says nothing when it connects, so a ping tells whether it has.
	stop := context.AfterFunc(ctx, func() { process.Close() })
	_, _ = io.WriteString(process, "HEAD /_ping HTTP/1.1\r\nHost: docker\r\n\r\n") // reading tells whether it has ended
	limited := &io.LimitedReader{R: process, N: dial.MaxHeader}
	_, err = http.ReadResponse(bufio.NewReader(limited), &http.Request{Method: http.MethodHead})
	inTime := stop()
	if inTime && err == nil {
		return &dial.Conn{Conn: dial.Adopt(process)}, nil, nil
	}
	defer process.Close()
	if ctx.Err() != nil {
		if errors.Is(context.Cause(ctx), fault.ErrTimedOut) {
			d.Shell.Disconnect() // its connection may be dead
		}
		return nil, nil, fault.Newf(fault.Silent, "the daemon did not answer through docker system dial-stdio")
	}
	if limited.N < dial.MaxHeader {
		return nil, fault.Newf(fault.NoDialStdio, "a login script on the host prints into the stream of docker system dial-stdio"), nil
	}
	code, stderr, err := process.Wait(ctx)
	if err != nil {
		return nil, nil, err
	}
	_, dialError, found := strings.Cut(stderr, "dial unix ")
	if found {
		path, _, _ := strings.Cut(dialError, ": ")
		address = text.Sanitize(path)
	}
	refusal := dial.RefusalIn(dialError, address)
	switch {
	case refusal != nil:
		return nil, refusal, nil
	case node.Output{Stderr: stderr, Code: code}.NotFound("docker"):
		return nil, fault.Wrapf(fault.NoDialStdio, exec.ErrNotFound, "the host has no docker, which runs docker system dial-stdio"), nil
	case code == 0:
		return nil, fault.Newf(fault.HungUp, "the daemon closed the connection without an answer"), nil
	}
	return nil, fault.Newf(fault.NoDialStdio, "docker system dial-stdio exited with %d on the host%s", code, text.Suffix(text.LastLines(stderr, 1))), nil
}
