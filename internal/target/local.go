package target

import (
	"runtime"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/node"
	"github.com/runtimewait/runtimewait/internal/probe"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

func local(sockets []runtimes.Socket, wake func()) machine {
	route := dial.NewLocal(wake)
	return machine{
		place: Place{Local: true, OS: runtime.GOOS, Node: node.Local{}, ClientAPIVersion: discover.DockerAPIVersion()},
		probe: probe.Config{Sockets: fixed(sockets...), Route: route},
		hooks: Hooks{Arm: route.Watch, Close: route.Close},
	}
}
