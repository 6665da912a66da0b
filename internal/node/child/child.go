// Package child starts a process on this machine that leaves nothing behind.
package child

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/text"
)

// maxStderr is how much of a process's stderr is kept.
const maxStderr = 64 << 10

// longestDeath is how long a killed process is waited for.
const longestDeath = time.Second

// longestUnwinding is how long a script has to reap its processes before they are all killed.
const longestUnwinding = 200 * time.Millisecond

// Process is a running child. Whatever it starts, such as ssh's ProxyCommand, ends with it.
type Process struct {
	io.ReadCloser // stdout
	io.Writer     // stdin
	stderr        text.Buffer
	ended         chan struct{}
	code          int
	isScript      bool

	mu      sync.Mutex
	process *os.Process // nil once it has ended, since its PID may then be another's
}

// Watchdog kills what a child has started if this process is killed, and can no longer do so itself.
type Watchdog struct {
	// Socket, if set, is then removed with its directory.
	Socket string
}

// Start starts cmd with pipes for its streams. guard may be nil.
func Start(cmd *exec.Cmd, guard *Watchdog) (*Process, error) {
	// Not StdoutPipe, which Wait would close under the reader.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &Process{ReadCloser: stdout, stderr: text.Buffer{Limit: maxStderr}, ended: make(chan struct{})}
	c.isScript = cmd.Args[0] == "sh"
	cmd.Stdout = theirs
	cmd.SysProcAttr = detached()
	started := make(chan error)
	go c.supervise(cmd, guard, started)
	if err := <-started; err != nil {
		stdout.Close()
		return nil, err
	}
	return c, nil
}

// supervise starts the process, sends the outcome to started, and stays until the process has ended.
func (c *Process) supervise(cmd *exec.Cmd, guard *Watchdog, started chan<- error) {
	// Linux kills the child when the thread that started it ends, so that thread has to stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.ended)
	stderr, drain, err := pipeInto(&c.stderr)
	if err != nil {
		started <- err
		return
	}
	defer drain()
	cmd.Stderr = stderr
	c.Writer, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	c.process = cmd.Process
	started <- err
	if err != nil {
		return
	}
	if guard != nil {
		stopGuard := guard.start(cmd.Process)
		defer stopGuard()
	}
	_ = cmd.Wait() // the code and stderr say more
	c.mu.Lock()
	c.process = nil
	c.code = cmd.ProcessState.ExitCode()
	c.mu.Unlock()
	endDescendants(cmd.Process)
}

// pipeInto returns a pipe that is copied to buffer. drain closes it once all that has been written so far is there.
// EOF may never come, since ssh's master holds the pipe too, and a time limit would lose the text on a busy machine.
func pipeInto(buffer *text.Buffer) (pipe *os.File, drain func(), err error) {
	const endMark = "\x00"
	reader, pipe, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var draining atomic.Bool
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer reader.Close()
		chunk := make([]byte, 4096)
		for {
			n, err := reader.Read(chunk)
			before, _, marked := bytes.Cut(chunk[:n], []byte(endMark))
			_, _ = buffer.Write(before) // it never fails
			if err != nil || marked && draining.Load() {
				return
			}
		}
	}()
	return pipe, func() {
		draining.Store(true)
		_, _ = pipe.WriteString(endMark) // it fails only if the copy has ended
		pipe.Close()
		<-copied
	}, nil
}

// Close returns once the child has gone. One that a file system keeps from dying is reaped later.
func (c *Process) Close() error {
	// A script goes on for a moment after its commands are killed, and what it then prints is not true.
	err := c.ReadCloser.Close()
	c.mu.Lock()
	if c.process != nil && c.isScript {
		unwind(c.process, longestUnwinding)
	}
	if c.process != nil {
		kill(c.process)
	}
	c.mu.Unlock()
	select {
	case <-c.ended:
	case <-time.After(longestDeath):
	}
	return err
}

// Stderr returns what the process has printed there so far.
func (c *Process) Stderr() string { return c.stderr.Lines() }

// Ended is closed when the process has ended.
func (c *Process) Ended() <-chan struct{} { return c.ended }

// HasEnded reports whether the process has ended.
func (c *Process) HasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// Wait returns the exit code and stderr, or ctx's error.
func (c *Process) Wait(ctx context.Context) (code int, stderr string, err error) {
	select {
	case <-c.ended:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0, "", ctx.Err()
	}
	return c.code, c.Stderr(), nil
}
