package runtimes

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/runtimewait/runtimewait/internal/endpoint"
)

// Socket is a place where a runtime may listen.
type Socket struct {
	endpoint.Endpoint
	// APIs are those that its usual owner serves. They only decide which protocol is tried first.
	APIs []string
}

// LocalSockets is [SocketsIn] this process's environment.
func LocalSockets(root, api string) []Socket {
	return SocketsIn(root, api, func(name string) string { return endpoint.Trim(os.Getenv(name)) })
}

// SocketsIn lists this machine's well-known sockets for api, CRI ones first. An empty api takes all.
// root goes before every system path, and getenv says where a user's own sockets are.
func SocketsIn(root, api string, getenv func(string) string) []Socket {
	return SocketsOf(nil, root, api, getenv)
}

// SocketsOf is [SocketsIn] for only the runtimes with these names. nil takes all.
func SocketsOf(names []string, root, api string, getenv func(string) string) []Socket {
	isWanted := func(r Entry) bool { return r.Serves(api) && (names == nil || slices.Contains(names, r.Name)) }
	if runtime.GOOS == "windows" {
		return pipes(isWanted)
	}
	return unixSockets(root, isWanted, userDirectories(root, getenv))
}

// NodeSockets is [SocketsIn] for another Linux machine, of whose users nothing is known.
func NodeSockets(api string) []Socket {
	return unixSockets("", func(r Entry) bool { return r.Serves(api) }, nil)
}

// KubeadmSockets lists those among which kubeadm chooses on a machine of that operating system.
func KubeadmSockets(root, goos string) []Socket {
	var sockets []Socket
	for _, r := range All {
		switch {
		case !r.DetectedByKubeadm:
		case goos != "windows":
			sockets = append(sockets, Socket{endpoint.Endpoint{Scheme: endpoint.Unix, Path: root + r.Sockets[0]}, r.APIs})
		case r.Pipe != "":
			sockets = append(sockets, r.pipe())
		}
	}
	return sockets
}

// Addresses returns the address of each socket.
func Addresses(sockets []Socket) []string {
	addresses := make([]string, len(sockets))
	for i, s := range sockets {
		addresses[i] = s.Address()
	}
	return addresses
}

func (r Entry) pipe() Socket {
	return Socket{endpoint.Endpoint{Scheme: endpoint.Pipe, Path: "//./pipe/" + r.Pipe}, r.APIs}
}

func pipes(isWanted func(Entry) bool) []Socket {
	var sockets []Socket
	for _, r := range All {
		if r.Pipe != "" && isWanted(r) {
			sockets = append(sockets, r.pipe())
		}
	}
	return sockets
}

// unixSockets leaves out a user's socket if its variable is not in userDirs.
func unixSockets(root string, isWanted func(Entry) bool, userDirs map[string]string) []Socket {
	var sockets []Socket
	for _, r := range All {
		if !isWanted(r) {
			continue
		}
		for _, socket := range r.Sockets {
			variable, rest, _ := strings.Cut(socket, "/")
			dir, known := userDirs[variable]
			if variable == "" {
				dir = root + "/"
			} else if !known {
				continue
			}
			e := endpoint.Endpoint{Scheme: endpoint.Unix, Path: filepath.ToSlash(filepath.Join(dir, rest))}
			if !slices.ContainsFunc(sockets, func(s Socket) bool { return s.Endpoint == e }) {
				sockets = append(sockets, Socket{e, r.APIs})
			}
		}
	}
	return sockets
}

func userDirectories(root string, getenv func(string) string) map[string]string {
	dirs := map[string]string{
		"$XDG_RUNTIME_DIR": cmp.Or(getenv("XDG_RUNTIME_DIR"), filepath.Join(root, "/run/user", strconv.Itoa(os.Getuid()))),
	}
	if home := getenv("HOME"); home != "" {
		dirs["$HOME"] = home
		dirs["$XDG_CONFIG_HOME"] = cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		dirs["$COLIMA_HOME"] = cmp.Or(getenv("COLIMA_HOME"), filepath.Join(home, ".colima"))
	}
	return dirs
}

// Canonical spells a Linux socket's path or unix:// address one way.
func Canonical(address string) string {
	address = path.Clean(strings.TrimPrefix(address, "unix:"))
	if rest, found := strings.CutPrefix(address, "/var/run/"); found {
		return "/run/" + rest
	}
	return address
}

// UserDirectory returns the /run/user/UID that a socket is in, or "".
func UserDirectory(socket string) string {
	const parent = "/run/user/"
	rest, inParent := strings.CutPrefix(Canonical(socket), parent)
	uid, _, isDirectory := strings.Cut(rest, "/")
	if !inParent || !isDirectory || strings.Trim(uid, "0123456789") != "" {
		return ""
	}
	return parent + uid
}

// DefaultSocket returns the socket of the system-wide daemon, or with a userDir that of a user's own. It is "" if there is none.
func (r Entry) DefaultSocket(userDir string) string {
	for _, socket := range r.Sockets {
		if userDir == "" && path.IsAbs(socket) {
			return Canonical(socket)
		}
		if rest, found := strings.CutPrefix(socket, "$XDG_RUNTIME_DIR"); found && userDir != "" {
			return userDir + rest
		}
	}
	return ""
}

// UsuallyOwns reports whether a socket or pipe is where this runtime listens by default.
func (r Entry) UsuallyOwns(socket string) bool {
	if Canonical(socket) == r.DefaultSocket(UserDirectory(socket)) {
		return true
	}
	normal := strings.ToLower(strings.ReplaceAll(socket, `\`, "/"))
	if r.Pipe != "" && strings.HasSuffix(normal, "/pipe/"+strings.ToLower(r.Pipe)) {
		return true
	}
	for _, own := range r.Sockets {
		if rest, found := strings.CutPrefix(own, "$HOME"); found && strings.HasSuffix(normal, rest) {
			return true
		}
	}
	return slices.ContainsFunc(r.PathParts, func(part string) bool { return strings.Contains(normal, part) })
}

// UsualOwners returns the runtimes that listen on a socket or pipe by default.
func UsualOwners(socket string) []Entry {
	var owners []Entry
	for _, r := range All {
		if r.UsuallyOwns(socket) {
			owners = append(owners, r)
		}
	}
	return owners
}
