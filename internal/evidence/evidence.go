// Package evidence has what package node still takes from it.
package evidence

import (
	"io/fs"
)

// Live is the root directory of a node on which programs can run.
type Live interface {
	fs.FS
	// Version returns what "program --version" prints. program is an absolute path, or a name in PATH.
	// The error matches [fs.ErrNotExist] if there is no such program.
	Version(program string) (string, error)
	// FreeInotifyInstances opens up to [InotifySample] instances as root, closes them, and returns how many it got.
	// The error matches [fs.ErrPermission] if the caller is not root.
	FreeInotifyInstances() (int, error)
}

// InotifySample is how many inotify instances a kubelet holds once it runs.
const InotifySample = 7
