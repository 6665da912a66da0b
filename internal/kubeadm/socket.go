package kubeadm

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
	"github.com/runtimewait/runtimewait/internal/runtimes"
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
	if address.Scheme == "unix" {
		address.Host = "" // kubeadm dials only the path, so unix://var/run/x.sock is /run/x.sock
	}
	parsed, err := endpoint.Parse(address.Scheme + "://" + address.Host + address.Path)
	if err != nil {
		return nil, errNotASocket
	}
	return &Socket{parsed, source}, nil
}

// MayDial reports whether e is the socket that kubeadm will dial, or one of those that it detects.
func (c *Config) MayDial(e endpoint.Endpoint) bool {
	if e.IsTCP() {
		return false
	}
	path := e.Path
	if e.IsRelative() {
		path, _ = filepath.Abs(path) // with no working directory, nothing matches
	}
	if c.Socket != nil {
		return runtimes.Canonical(path) == runtimes.Canonical(c.Socket.Path)
	}
	return slices.ContainsFunc(runtimes.UsualOwners(path), func(r runtimes.Entry) bool { return r.DetectedByKubeadm })
}

// OtherEndpoint says that kubeadm will not dial the endpoint that the caller has given.
func (c *Config) OtherEndpoint(given endpoint.Endpoint) string {
	if c.Socket == nil {
		return fmt.Sprintf("the endpoint is %s as given, but kubeadm has no criSocket, and will look only at %s", given, c.dialed())
	}
	return fmt.Sprintf("the endpoint is %s as given, but kubeadm will use %s (%s)", given, c.Socket, c.Socket.Source)
}

// dialed names the socket that kubeadm will dial, or those that it detects.
func (c *Config) dialed() string {
	if c.Socket != nil {
		return c.Socket.String()
	}
	return strings.Join(runtimes.Addresses(runtimes.KubeadmSockets("", "linux")), " or ")
}
