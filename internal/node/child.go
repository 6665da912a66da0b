package node

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/runtimewait/runtimewait/internal/text"
)

// child is a [Process] on this machine. Whatever it starts, such as ssh's ProxyCommand, ends with it.
type child struct {
	io.ReadCloser // stdout
	io.Writer     // stdin
	stderr        text.Buffer
	ended         chan struct{}
	code          int

	mu      sync.Mutex
	process *os.Process // nil once it has ended, since its PID may then be another's
}

// watchdog kills what a child has started if this process is killed, and can no longer do so itself.
type watchdog struct {
	// socket, if set, is then removed with its directory.
	socket string
}

// startChild's guard may be nil.
func startChild(cmd *exec.Cmd, guard *watchdog) (*child, error) {
	// Not StdoutPipe, which Wait would close under the reader.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &child{ReadCloser: stdout, stderr: text.Buffer{Limit: MaxStderr}, ended: make(chan struct{})}
	cmd.Stdout, cmd.SysProcAttr = theirs, detached()
	started := make(chan error)
	go c.supervise(cmd, guard, started)
	if err := <-started; err != nil {
		stdout.Close()
		return nil, err
	}
	return c, nil
}

func (c *child) supervise(cmd *exec.Cmd, guard *watchdog, started chan<- error) {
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
	if c.Writer, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	c.process = cmd.Process
	if started <- err; err != nil {
		return
	}
	if guard != nil {
		defer guard.start(cmd.Process)()
	}
	_ = cmd.Wait() // the code and stderr say more
	c.mu.Lock()
	c.process, c.code = nil, cmd.ProcessState.ExitCode()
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
		for chunk := make([]byte, 4096); ; {
			n, err := reader.Read(chunk)
			before, _, marked := bytes.Cut(chunk[:n], []byte(endMark))
			if _, _ = buffer.Write(before); err != nil || marked && draining.Load() {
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

// Close returns once the child has gone.
func (c *child) Close() error {
	c.mu.Lock()
	if c.process != nil {
		kill(c.process)
	}
	c.mu.Unlock()
	<-c.ended
	return c.ReadCloser.Close()
}

func (c *child) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// Wait implements [Process].
func (c *child) Wait(ctx context.Context) (code int, stderr string, err error) {
	select {
	case <-c.ended:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return 0, "", ctx.Err()
	}
	return c.code, c.stderr.Lines(), nil
}
