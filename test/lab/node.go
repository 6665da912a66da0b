package lab

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// Engine is a running dockerd that has a node image. DOCKER_HOST names it until the test ends.
type Engine struct {
	*Daemon
	image string
	flags []string
}

// StartEngine starts Docker 20.10 with the node that runtimes/install.sh builds: systemd, containerd, crictl and kubeadm.
// The node has its engine's cgroup version, and can start a host-network sandbox offline.
func StartEngine(t testing.TB) *Engine { return StartEngineOn(t, Dockerd(t)) }

// StartEngineOn is StartEngine for any dockerd that is not started.
func StartEngineOn(t testing.TB, dockerd *Daemon) *Engine { return startWithRootfs(t, dockerd, "node") }

// startWithRootfs makes the node image from a part of the cache.
func startWithRootfs(t testing.TB, dockerd *Daemon, part string) *Engine {
	// A node needs no more than this, and --privileged fails on a machine that lacks any one capability.
	e := startEngine(t, dockerd, "localhost/"+part, "--network", "none", "--cap-add", "SYS_ADMIN", "--cap-add", "NET_ADMIN")
	Run(t, e.Docker("import", "--change", `ENTRYPOINT ["/usr/local/bin/entrypoint"]`, Cached(part+"/rootfs.tar"), e.image)...)
	return e
}

func startEngine(t testing.TB, dockerd *Daemon, image string, flags ...string) *Engine {
	t.Setenv("DOCKER_HOST", dockerd.Start().Endpoint())
	return &Engine{Daemon: dockerd, image: image, flags: flags}
}

// Image is the name of the node image.
func (e *Engine) Image() string { return e.image }

var nodeCount atomic.Int32

// Node is a container on an Engine, which is removed with its test.
type Node struct {
	Name string
	t    testing.TB
}

// Name returns a node that does not exist yet.
func (e *Engine) Name(t testing.TB) *Node {
	n := &Node{Name: fmt.Sprint("node", nodeCount.Add(1)), t: t}
	t.Cleanup(n.Remove)
	return n
}

// Create returns a node that is not started. flags are docker create's.
func (e *Engine) Create(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := e.Name(t)
	Run(t, slices.Concat([]string{
		"docker", "create", "--name", n.Name, "--hostname", n.Name, "--pull", "never", "--tty", "--cgroupns", "private",
		"--security-opt", "seccomp=unconfined", "--security-opt", "apparmor=unconfined", "--tmpfs", "/tmp", "--tmpfs", "/run", "--volume", "/var",
	}, e.flags, flags, []string{e.image})...)
	return n
}

// Start returns when docker start does, which is before the node has booted.
func (n *Node) Start() *Node {
	n.t.Helper()
	Run(n.t, "docker", "start", n.Name)
	return n
}

// Remove may be called more than once.
func (n *Node) Remove() { Try("docker", "rm", "--force", "--volumes", n.Name) }

// Endpoint is the node as a container:// endpoint.
func (n *Node) Endpoint() string { return "container://" + n.Name }

// Exec returns the command line that runs argv in the node.
func (n *Node) Exec(argv ...string) []string {
	return append([]string{"docker", "exec", n.Name}, argv...)
}

// Sh runs a script in the node, where it has to succeed.
func (n *Node) Sh(script string) string {
	n.t.Helper()
	return Run(n.t, n.Exec("sh", "-ec", script)...)
}

// Put writes a file into the node, started or not. A mode of 0 is 0644. It does not reach /run, /tmp or /var.
func (n *Node) Put(path, content string, mode os.FileMode) {
	n.t.Helper()
	root := Dir(n.t)
	WriteFile(n.t, root+path, content)
	if mode != 0 {
		Must(n.t, os.Chmod(root+path, mode))
	}
	Run(n.t, "docker", "cp", root+"/.", n.Name+":/")
}

// StopContainerd returns once its socket has gone too. A containerd that is stopped soon after its start can leave that behind.
func (n *Node) StopContainerd() {
	n.t.Helper()
	n.Sh("systemctl stop containerd; rm -f /run/containerd/containerd.sock")
}

// DelayContainerd makes the node's containerd, and so its boot, late.
func (n *Node) DelayContainerd(delay time.Duration) {
	n.Put("/etc/systemd/system/containerd.service.d/late.conf", fmt.Sprintf("[Service]\nExecStartPre=/bin/sleep %f\n", delay.Seconds()), 0)
}
