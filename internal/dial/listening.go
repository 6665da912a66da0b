package dial

import (
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// LiveSockets returns the well-known sockets below root that something listens on. It stops at a file system that hangs.
func LiveSockets(root string) []endpoint.Endpoint {
	sockets := runtimes.LocalSockets(root, "")
	found := make(chan endpoint.Endpoint, len(sockets))
	Briefly(func() {
		for _, socket := range sockets {
			if hasListener(socket.Path) {
				found <- socket.Endpoint
			}
		}
	})
	var live []endpoint.Endpoint
	for len(found) > 0 {
		live = append(live, <-found)
	}
	return live
}
