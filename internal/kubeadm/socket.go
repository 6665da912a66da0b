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
	parsed, err := endpoint.Parse(address.Scheme + "://" + address.Host + address.Path)
	if err != nil {
		return nil, errNotASocket
	}
	return &Socket{parsed, source}, nil
}

// LeavesSocketOpen reports whether an endpoint names a machine and no socket on it.
func LeavesSocketOpen(e endpoint.Endpoint) bool {
	return e.Path == "" && (e.Scheme == endpoint.Auto || e.Scheme == endpoint.Container || e.Scheme == endpoint.SSH)
}

// IsRemote reports whether an endpoint names a container or a host.
func IsRemote(e endpoint.Endpoint) bool {
	return e.Scheme == endpoint.Container || e.Scheme == endpoint.SSH || e.IsTCP()
}

// Covers reports whether kubeadm may run on the machine that e is on.
func (c *Config) Covers(e endpoint.Endpoint) bool { return !c.OnlyLocal || !IsRemote(e) }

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
	return slices.ContainsFunc(runtimes.UsualOwners(path), func(r runtimes.Runtime) bool { return r.DetectedByKubeadm })
}

// Contradiction says how the caller's own endpoints or API keep the wait from what kubeadm will use. It is "" if they do not.
func (c *Config) Contradiction(endpoints []string, api string) string {
	if api != "" && api != runtimes.CRI {
		return fmt.Sprintf("the API is %s as given, but kubeadm needs %s", api, runtimes.CRI)
	}
	if len(endpoints) == 0 || c.Socket == nil && c.Unread {
		return ""
	}
	for _, spelled := range endpoints {
		e, err := endpoint.Parse(spelled)
		if err != nil || c.Covers(e) && (LeavesSocketOpen(e) || c.MayDial(e)) {
			return ""
		}
	}
	given, _ := endpoint.Parse(endpoints[0]) // the loop has parsed it
	if c.Socket == nil {
		return fmt.Sprintf("the endpoint is %s as given, but kubeadm has no criSocket, and will look only at %s",
			given, strings.Join(runtimes.Addresses(runtimes.KubeadmSockets("", "linux")), ", "))
	}
	return fmt.Sprintf("the endpoint is %s as given, but kubeadm will use %s (%s)", given, c.Socket, c.Socket.Source)
}
