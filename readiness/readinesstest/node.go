package readinesstest

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
)

// NodeBehavior scripts a node. The zero value is a kind node that has booted, with a containerd that is ready.
type NodeBehavior struct {
	// Name is the container's. The default is "node".
	Name string
	// BootFor is how long systemd takes to boot. A command that comes sooner makes the node exit, as it can a real one.
	BootFor time.Duration
	// API chooses the runtime's likeness. The default is [readiness.Containerd].
	API readiness.API
	// Runtime scripts the runtime. Its Path is the socket on the node, by default the usual one for API.
	Runtime Behavior
	// Files maps absolute paths to their contents, for the preflight checks and /etc/crictl.yaml.
	// They are added to, or replace, those of a healthy node.
	Files map[string]string
	// UnitError, if set, is the log line with which the runtime's systemd unit has failed.
	// The runtime is then stopped, until [Runtime.Restart] or [Node.Restart].
	UnitError string
	// Answer, if set, is offered each command but package readiness's own scripts, so that a test can answer those of the code
	// that it tests. It leaves one to the node by returning false. An error with a method ExitCode() int gives that exit code.
	// It may be called from several goroutines at once. Its context ends when the node stops or restarts.
	Answer func(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) (answered bool, err error)
}

// Node is a simulated kind node, in a simulated Docker engine. It starts no process and needs no privilege.
// It answers the commands that package readiness runs, and leaves others to [NodeBehavior.Answer].
// Its methods may be called from any goroutine.
type Node struct {
	name, socket string
	runtime      *Runtime
	files        map[string]string
	engine       string // its socket
	unitError    string
	answer       func(context.Context, []string, io.Reader, io.Writer, io.Writer) (bool, error)

	mu       sync.Mutex
	run      *nodeRun
	commands [][]string
}

// nodeRun is one start of a node. Its context ends when the node exits, with the last line of its log as the cause.
type nodeRun struct {
	startedAt, bootedAt time.Time
	ctx                 context.Context
	exit                context.CancelCauseFunc
}

var usualSockets = map[readiness.API]string{
	readiness.Containerd: "/run/containerd/containerd.sock", readiness.CRI: "/run/crio/crio.sock", readiness.Docker: "/var/run/docker.sock",
}

// StartNode starts a node, which is removed when the test ends.
//
//	node := readinesstest.StartNode(t, readinesstest.NodeBehavior{BootFor: time.Second})
//	err := readiness.WaitForRuntime(ctx, node.Endpoint(), readiness.WithDockerClient(node))
//	err = readiness.WaitForRuntime(ctx, "auto", readiness.WithExec("node", node.Exec))
func StartNode(t testing.TB, behavior NodeBehavior) *Node {
	t.Helper()
	api := cmp.Or(behavior.API, readiness.Containerd)
	runtime := behavior.Runtime
	n := &Node{name: cmp.Or(behavior.Name, "node"), socket: cmp.Or(runtime.Path, usualSockets[api]), files: healthyFiles(api)}
	maps.Copy(n.files, behavior.Files)
	n.unitError = behavior.UnitError
	n.answer = behavior.Answer
	runtime.Path = ""
	n.runtime = Start(t, api, runtime)
	if n.unitError != "" {
		n.runtime.Stop()
	}
	n.engine = filepath.Join(n.runtime.tempDir, "engine.sock")
	n.boot(behavior.BootFor)

	stopEngine, err := serveEngine(n)
	if err != nil {
		t.Fatalf("readinesstest: %v", err)
	}
	t.Cleanup(func() {
		n.current().exit(nil)
		stopEngine()
	})
	return n
}

// Endpoint is the node as a container:// endpoint.
func (n *Node) Endpoint() string { return "container://" + n.name }

// DockerHost is the engine's address, for DOCKER_HOST.
func (n *Node) DockerHost() string { return "unix://" + filepath.ToSlash(n.engine) }

// Dialer connects to the engine, which makes the node a [readiness.DockerClient].
func (n *Node) Dialer() func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", n.engine) }
}

// Exec runs one command on the node. It is a function for [readiness.WithExec].
func (n *Node) Exec(ctx context.Context, argv []string, stdout, stderr io.Writer) error {
	return n.exec(ctx, argv, strings.NewReader(""), stdout, stderr)
}

// Runtime is the runtime in the node, to script it further.
func (n *Node) Runtime() *Runtime { return n.runtime }

// Commands returns those that have been started on the node so far. Their arguments may differ between releases.
func (n *Node) Commands() [][]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.commands)
}

// Restart ends the node's commands and boots it again, as docker restart does. It restarts the runtime with the given behavior.
func (n *Node) Restart(bootFor time.Duration, runtime Behavior) {
	n.boot(bootFor)
	n.runtime.Restart(runtime)
}

func (n *Node) boot(takes time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.run != nil {
		n.run.exit(nil)
	}
	n.run = &nodeRun{startedAt: time.Now(), bootedAt: time.Now().Add(takes)}
	n.run.ctx, n.run.exit = context.WithCancelCause(context.Background())
}

func (n *Node) current() *nodeRun {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.run
}
