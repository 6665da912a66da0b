package kubeadm

import (
	"errors"
	"net/url"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// Socket is a CRI socket, and the setting that names it.
type Socket struct {
	endpoint.Endpoint
	Source string
}

var errNotASocket = errors.New("must be a socket such as unix:///run/containerd/containerd.sock, with a path of at most 107 bytes")

// ParseSocket reads criSocket or --cri-socket. It returns nil for "", which leaves kubeadm to detect the socket.
func ParseSocket(value, source string) (*Socket, error) {
	if value == "" {
		return nil, nil
	}
	if strings.HasPrefix(value, "/") {
		value = "unix://" + value // deprecated, but kubeadm adds the scheme too
	}
	address, err := url.Parse(value)
	if err != nil || address.Scheme != "unix" && address.Scheme != "npipe" {
		return nil, errNotASocket
	}
	parsed, err := endpoint.Parse(address.Scheme + "://" + address.Host + address.Path)
	if err != nil {
		return nil, errNotASocket
	}
	return &Socket{parsed, source}, nil
}
