// Package evidence gives the preflight checks what is not in a node's files.
// preflight.Run's parameters are public and fixed, so all of it travels with the fs.FS.
package evidence

import (
	"io/fs"

	"github.com/runtimewait/runtimewait/internal/kubeadm"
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

// BeforeKubeadm is the root directory of a node on which kubeadm is about to run.
type BeforeKubeadm struct {
	// FS is nil if the files are out of reach.
	fs.FS
	// Config is nil if nothing is known of kubeadm.
	Config *kubeadm.Config
}
