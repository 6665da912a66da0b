package target

import (
	"runtime"

	"github.com/runtimewait/runtimewait/internal/discover"
	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/kubeadm"
	"github.com/runtimewait/runtimewait/internal/probe/sockets"
	"github.com/runtimewait/runtimewait/internal/runtimes"
)

// followKubeadm lets kubeadm's config decide what the endpoint and the API leave open. config may be nil.
func (b *base) followKubeadm(config *kubeadm.Config, e endpoint.Endpoint) {
	if config == nil || !config.Covers(e) {
		return
	}
	b.kubeadm = config
	if b.subject.API == runtimes.Docker {
		return
	}
	open := kubeadm.LeavesSocketOpen(e)
	// Any other socket may be a Docker engine that the caller also needs.
	if b.subject.API == "" && (open || config.MayDial(e)) {
		b.subject.API = runtimes.CRI
	}
	b.kubeadmChooses = open && (config.Socket != nil || !config.Unread)
}

// useKubeadmSockets chooses the socket in kubeadm's config, or else those that kubeadm detects.
// Like kubeadm, it ignores crictl.yaml and the environment.
func (b *base) useKubeadmSockets(root, goos string) []runtimes.Socket {
	named := b.kubeadm.Socket
	candidates := runtimes.KubeadmSockets(root, goos)
	if named != nil {
		candidates = []runtimes.Socket{{Endpoint: named.Endpoint}}
	}
	b.config.Sockets = sockets.Fixed(candidates...)
	b.config.Discover = named == nil
	switch {
	case b.subject.Name != string(endpoint.Auto):
	case named == nil:
		b.subject.Source = discover.WellKnown
	default:
		b.subject.Name = named.String()
		b.subject.Source = named.Source
	}
	return candidates
}

// newForKubeadm resolves "auto" on this machine.
func newForKubeadm(b *base, o *Options) (variant, error) {
	candidates := b.useKubeadmSockets(o.Root, runtime.GOOS)
	if named := b.kubeadm.Socket; named != nil {
		return newAddress(b, discover.Setting{Endpoint: named.Endpoint}, o)
	}
	return newLocal(b, o, candidates...), nil
}
