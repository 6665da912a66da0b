// Package endpoint parses the ways in which people spell a runtime's address.
package endpoint

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
)

// Scheme says how an endpoint is reached.
type Scheme string

// The schemes.
const (
	Auto      Scheme = "auto"
	Unix      Scheme = "unix"
	Pipe      Scheme = "npipe"
	TCP       Scheme = "tcp"
	HTTP      Scheme = "http"
	HTTPS     Scheme = "https"
	Container Scheme = "container"
	SSH       Scheme = "ssh"
)

// Endpoint is a parsed address. [Parse] reads back what String writes.
type Endpoint struct {
	Scheme Scheme
	User   string
	Host   string // or a container's name
	Port   string
	Path   string // a socket, a pipe with forward slashes, or the base path of an HTTP API
	Sudo   bool
}

var pathEscaper = strings.NewReplacer("%", "%25", "?", "%3F")

func (e Endpoint) String() string {
	switch e.Scheme {
	case Auto:
		return string(Auto)
	case Unix, Pipe:
		if isRelative(e.Path) {
			return e.Path
		}
		return string(e.Scheme) + "://" + e.Path
	}
	s := string(e.Scheme) + "://"
	if e.User != "" {
		s += e.User + "@"
	}
	s += strings.TrimSuffix(net.JoinHostPort(e.Host, e.Port), ":") + pathEscaper.Replace(e.Path)
	if e.Sudo {
		s += "?sudo"
	}
	return s
}

// IsTCP reports whether e is a host and a port.
func (e Endpoint) IsTCP() bool { return e.Scheme == TCP || e.Scheme == HTTP || e.Scheme == HTTPS }

// IsRemote reports whether e names a container or a host.
func (e Endpoint) IsRemote() bool { return e.Scheme == Container || e.Scheme == SSH || e.IsTCP() }

// LeavesSocketOpen reports whether e names a machine and no socket on it.
func (e Endpoint) LeavesSocketOpen() bool {
	return e.Path == "" && (e.Scheme == Auto || e.Scheme == Container || e.Scheme == SSH)
}

// MayUseTLS is false for an endpoint that would silently ignore TLS options.
func MayUseTLS(spelled string) bool {
	e, err := Parse(spelled)
	return err != nil || e.IsTCP() || e.Scheme == Auto || e.Scheme == Container
}

// IsRelative reports whether e is a socket below or above the working directory.
func (e Endpoint) IsRelative() bool { return isRelative(e.Path) }

// IsSameAs reports whether two endpoints are spellings of one address.
func (e Endpoint) IsSameAs(other Endpoint) bool { return e.canonical() == other.canonical() }

func (e Endpoint) canonical() Endpoint {
	if e.Scheme != Unix {
		return e
	}
	if e.IsRelative() {
		e.Path, _ = filepath.Abs(e.Path) // with no working directory, nothing matches
	}
	e.Path = filepath.Clean(e.Path)
	if rest, found := strings.CutPrefix(e.Path, "/var/run/"); found {
		e.Path = "/run/" + rest
	}
	return e
}

// Address is what a dialer is given: host and port, or the socket's path.
func (e Endpoint) Address() string {
	if e.IsTCP() {
		return net.JoinHostPort(e.Host, e.Port)
	}
	return e.Path
}

// CheckLocal refuses a socket or pipe that the operating system goos cannot open.
func (e Endpoint) CheckLocal(goos string) error {
	switch {
	case e.Scheme == Pipe && goos != "windows":
		return fmt.Errorf("named pipes exist only on Windows; on %s write a socket, such as unix:///var/run/docker.sock", goos)
	case e.Scheme == Unix && hasDrive(e.Path) && goos != "windows":
		return fmt.Errorf("that is a Windows path; on %s write one such as unix:///run/containerd/containerd.sock", goos)
	case e.Scheme == Unix && goos != "linux" && goos != "windows":
		return checkSocketLength(e.Path, maxBSDSocketPath)
	}
	return nil
}

// The kernels' sun_path, less its final NUL.
const (
	maxSocketPath    = 107
	maxBSDSocketPath = 103
)

func checkSocketLength(path string, limit int) error {
	if len(path) > limit {
		return fmt.Errorf("the path is too long for a socket (%d bytes, the limit is %d); write a shorter one, such as a symlink to it", len(path), limit)
	}
	return nil
}

func isRelative(path string) bool {
	return strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../")
}

func hasDrive(path string) bool {
	return len(path) > 2 && isLetter(rune(path[0])) && path[1] == ':' && (path[2] == '\\' || path[2] == '/' && !strings.HasPrefix(path[2:], "//"))
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }

func isDigit(r rune) bool { return r >= '0' && r <= '9' }
