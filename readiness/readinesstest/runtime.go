// Package readinesstest runs scriptable container runtimes on real sockets, for tests of code that waits for one.
//
//	runtime := readinesstest.Start(t, readiness.Containerd, readinesstest.Behavior{StartAfter: time.Second})
//	err := readiness.WaitForRuntime(ctx, runtime.Endpoint())
//
// The API chooses the likeness: [readiness.Containerd] is containerd with its CRI plugin,
// [readiness.CRI] is a runtime that has only CRI, such as CRI-O, and [readiness.Docker] is dockerd.
// They answer the requests that package readiness sends, and run no containers.
//
// [StartNode] puts one in a simulated kind node, for container:// endpoints and [readiness.WithExec].
package readinesstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runtimewait/runtimewait/readiness"
)

// Behavior scripts a runtime. The zero value is one that is ready at once.
type Behavior struct {
	// Path is the socket, whose directory is made when it starts. By default it is in a temporary directory.
	// It cannot be changed later.
	Path string
	// StartAfter is how long there is no socket.
	StartAfter time.Duration
	// InitFor is how long it then initializes. containerd says so; the others are silent, as the real ones are.
	InitFor time.Duration
	// Delay is how long it takes over every answer.
	Delay time.Duration
	// Hang makes it accept requests and answer none.
	Hang bool
	// ServerError, if set, is its answer to everything: gRPC's Internal, or HTTP's 500.
	ServerError string

	// Name and Version are what it says it is. A containerd of 1.x initializes as the real 1.x does.
	Name, Version string

	// CgroupDriver is "systemd" or "cgroupfs". By default the runtime does not tell.
	CgroupDriver string

	// Conditions are CRI's. By default RuntimeReady is true and NetworkReady false, as before kubeadm.
	Conditions []readiness.Condition
	// V1Alpha2Only serves CRI v1alpha2 in place of v1.
	V1Alpha2Only bool
	// DisableCRI leaves containerd's CRI plugin out.
	DisableCRI bool
	// PluginError, if set, is why containerd's CRI plugin failed to load.
	PluginError string
	// SandboxError, if set, is why no pod sandbox starts.
	SandboxError string
}

// Runtime is a simulated runtime. Its methods may be called from any goroutine.
type Runtime struct {
	api           readiness.API
	path, tempDir string
	behavior      atomic.Pointer[Behavior]
	pods          pods
	starts        atomic.Int32

	mu     sync.Mutex
	stop   func() // nil while stopped
	closed bool
	err    error // of a start that no caller was waiting for
}

// New starts a runtime, which the caller closes.
func New(api readiness.API, behavior Behavior) (*Runtime, error) {
	if api != readiness.CRI && api != readiness.Containerd && api != readiness.Docker {
		return nil, fmt.Errorf("the API %q is not cri, containerd or docker", api)
	}
	r := &Runtime{api: api}
	var err error
	if behavior.Path == "" {
		// A test's own directory has a name too long for a socket.
		r.tempDir, err = os.MkdirTemp("", "runtime")
		if err != nil {
			return nil, err
		}
	}
	r.path, err = filepath.Abs(cmp.Or(behavior.Path, filepath.Join(r.tempDir, "runtime.sock")))
	if err != nil {
		return nil, err
	}
	r.Restart(behavior)
	if behavior.StartAfter <= 0 && r.err != nil {
		return nil, r.Close()
	}
	return r, nil
}

// Start is [New] for a test: it fails the test on an error, and closes the runtime when the test ends.
func Start(t testing.TB, api readiness.API, behavior Behavior) *Runtime {
	t.Helper()
	r, err := New(api, behavior)
	if err != nil {
		t.Fatalf("readinesstest: %v", err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Errorf("readinesstest: %v", err)
		}
	})
	return r
}

// Endpoint is the socket as a unix:// endpoint.
func (r *Runtime) Endpoint() string { return "unix://" + filepath.ToSlash(r.path) }

// Set changes the answers from now on, with no restart. StartAfter and InitFor play no part.
func (r *Runtime) Set(behavior Behavior) {
	behavior.Conditions = slices.Clone(behavior.Conditions)
	r.behavior.Store(&behavior)
}

// Stop ends every connection and removes the socket.
func (r *Runtime) Stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopLocked()
}

func (r *Runtime) stopLocked() {
	if r.stop != nil {
		r.stop()
		r.stop = nil
	}
}

// Restart stops the runtime if it runs, and starts it anew. [Runtime.Close] returns any error in doing so.
func (r *Runtime) Restart(behavior Behavior) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	r.stopLocked()
	r.Set(behavior)
	if behavior.StartAfter <= 0 {
		r.listen(behavior.InitFor)
		return
	}
	stopped := false
	timer := time.AfterFunc(behavior.StartAfter, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !stopped {
			r.listen(behavior.InitFor)
		}
	})
	r.stop = func() {
		stopped = true
		timer.Stop()
	}
}

// Close stops the runtime for good. It returns an error if a start has failed.
func (r *Runtime) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopLocked()
	r.closed = true
	return errors.Join(r.err, os.RemoveAll(r.tempDir))
}

func (r *Runtime) listen(initFor time.Duration) {
	if info, err := os.Lstat(r.path); err == nil && info.Mode()&os.ModeSocket != 0 {
		os.Remove(r.path) // as the real ones take over a stale socket
	}
	r.starts.Add(1)
	err := os.MkdirAll(filepath.Dir(r.path), 0o755)
	var listener net.Listener
	if err == nil {
		listener, err = net.Listen("unix", r.path)
	}
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return
	}
	d := daemon{api: r.api, behavior: &r.behavior, pods: &r.pods, readyAt: time.Now().Add(initFor)}
	newServer := d.grpcServer
	if r.api == readiness.Docker {
		newServer = d.dockerServer
	}
	serve, stop := newServer()
	var serving sync.WaitGroup
	serving.Go(func() { _ = serve(listener) }) // it ends with an error when stopped
	r.stop = func() {
		listener.Close()
		stop()
		serving.Wait()
	}
}

// daemon is one run of a Runtime.
type daemon struct {
	api      readiness.API
	behavior *atomic.Pointer[Behavior]
	pods     *pods
	readyAt  time.Time
}

// stall holds a request back for as long as the script says, and returns how to answer it.
func (d daemon) stall(ctx context.Context) (Behavior, error) {
	const hangCheck = 5 * time.Millisecond
	pause := d.behavior.Load().Delay
	if d.api != readiness.Containerd {
		pause += max(time.Until(d.readyAt), 0)
	}
	for ; pause > 0 || d.behavior.Load().Hang; pause = 0 {
		select {
		case <-time.After(cmp.Or(pause, hangCheck)):
		case <-ctx.Done():
			return Behavior{}, ctx.Err()
		}
	}
	return *d.behavior.Load(), nil
}
