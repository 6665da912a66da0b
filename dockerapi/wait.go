package dockerapi

import (
	"context"
	"net"

	"github.com/runtimewait/runtimewait/internal/lightwait"
	"github.com/runtimewait/runtimewait/internal/probe/docker"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// Wait returns nil as soon as the engine that client reaches answers Docker's ping. The clients from
// github.com/moby/moby/client and github.com/docker/docker/client both fit.
//
// Its error says what was seen and what to do. If ctx ends first, the error wraps the context's. With a deadline, it waits
// until then whatever the fault, since a provisioner may repair it. Without one, it gives up when a fault that waiting alone
// cannot fix, such as a denied permission, has held for a minute.
func Wait(ctx context.Context, client interface {
	Dialer() func(context.Context) (net.Conn, error)
}) error {
	return lightwait.DockerClient(ctx, client, "", &sockets.Config{API: runtimes.Docker, OpenHTTP: docker.Open})
}
