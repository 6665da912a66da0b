package cri

import (
	"context"

	"github.com/runtimewait/runtimewait/internal/lightwait"
	"github.com/runtimewait/runtimewait/internal/probe/crigrpc"
	"github.com/runtimewait/runtimewait/internal/probe/ping"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// Wait returns nil as soon as the CRI runtime on a socket or pipe of this machine reports RuntimeReady, and answers
// Version and ImageFsInfo, as kubeadm and the kubelet need. The endpoint is a path, unix:// or npipe://.
//
// Its error says what was seen and what to do. If ctx ends first, the error wraps the context's. With a deadline, it waits
// until then whatever the fault, since a provisioner may repair it. Without one, it gives up when a fault that waiting alone
// cannot fix, such as a disabled CRI plugin, has held for a minute.
func Wait(ctx context.Context, endpoint string) error {
	return lightwait.Local(ctx, endpoint, "", &sockets.Config{API: runtimes.CRI, OpenGRPC: crigrpc.Open, OpenHTTP: ping.Open})
}
