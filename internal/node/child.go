package node

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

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

func startChild(cmd *exec.Cmd) (*child, error) {
	// Not StdoutPipe, which Wait would close under the reader.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c := &child{ReadCloser: stdout, stderr: text.Buffer{Limit: MaxStderr}, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.SysProcAttr = theirs, &c.stderr, 100*time.Millisecond, detached()
	if c.Writer, err = cmd.StdinPipe(); err == nil {
		started := make(chan error)
		go c.supervise(cmd, started)
		err = <-started
	}
	if err != nil {
		stdout.Close()
		return nil, err
	}
	return c, nil
}

func (c *child) supervise(cmd *exec.Cmd, started chan<- error) {
	// Linux kills the child when the thread that started it ends, so that thread has to stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := cmd.Start()
	c.process = cmd.Process
	if started <- err; err != nil {
		return
	}
	_ = cmd.Wait() // the code and stderr say more
	c.mu.Lock()
	c.process, c.code = nil, cmd.ProcessState.ExitCode()
	c.mu.Unlock()
	endDescendants(cmd.Process)
	close(c.ended)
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
	return c.code, c.stderr.String(), nil
}
