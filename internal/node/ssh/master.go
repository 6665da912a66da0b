package ssh

import (
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/dial"
	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node/child"
)

// connection is an OpenSSH connection that other ssh processes share through a control socket.
type connection struct {
	controlPath string
	// master is nil if the connection is the user's own. Ours runs no command, so it uses
	// none of sshd's MaxSessions, and does not end with a forced command.
	master    *command
	loginTook time.Duration
	// suspect says that the connection may be dead.
	suspect atomic.Bool
}

func (c *connection) isOurs() bool { return c.master != nil }

func (c *connection) controlOption() string { return "-oControlPath=" + c.controlPath }

func (c *connection) hasEnded(ctx context.Context) bool {
	if c.isOurs() {
		return c.master.HasEnded()
	}
	return !isListening(ctx, c.controlPath)
}

// close ends a master of ours. c may be nil.
func (c *connection) close() {
	if c != nil && c.isOurs() {
		c.master.Close()
		dial.Briefly(func() { os.RemoveAll(filepath.Dir(c.controlPath)) })
	}
}

// isListening ends with ctx, though the socket may be in a home directory that hangs.
func isListening(ctx context.Context, socket string) bool {
	_, err := dial.Await(ctx, func() (struct{}, error) {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			conn.Close()
		}
		return struct{}{}, err
	})
	return err == nil
}

// makeControlDirectory returns "" if the temporary directory cannot hold a control socket, or does not answer.
func makeControlDirectory(ctx context.Context) string {
	const maxDir = 80 // a socket's path is short, and ssh adds to it
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	dir, _ := dial.NewGuard[string]().Call(ctx, func() (string, error) {
		dir, err := os.MkdirTemp("", "runtimewait")
		if err != nil || len(dir) > maxDir || strings.ContainsAny(dir, `% "'\$`) {
			os.Remove(dir)
			return "", nil
		}
		return dir, nil
	}, func(late string) { os.Remove(late) })
	return dir
}

// logIn starts a master. It returns no connection and no error if there can be none: each command may still log in by itself.
func (s *Shell) logIn(ctx context.Context, config *hostConfig, more ...string) (*connection, error) {
	if ctx.Err() != nil {
		return nil, errTimedOut
	}
	dir := makeControlDirectory(ctx)
	if dir == "" {
		return nil, nil
	}
	conn := &connection{controlPath: filepath.Join(dir, "s")}
	options := []string{"-N", "-oControlMaster=yes", "-oControlPersist=no", conn.controlOption(), "--", s.Host.Host}
	master, err := s.start(ctx, slices.Concat(config.options, more, options), &child.Watchdog{Socket: conn.controlPath})
	if err != nil {
		dial.Briefly(func() { os.Remove(dir) })
		return nil, err
	}
	conn.master = master
	connected, err := conn.awaitLogin(ctx)
	if !connected {
		conn.close()
		return nil, err
	}
	// Before OpenSSH 7.6, which has accept-new, "StrictHostKeyChecking no" only warns of a changed key.
	if keyHasChanged(conn.master.Stderr()) {
		conn.close()
		return nil, fault.Newf(fault.HostKeyChanged, "the host's key has changed")
	}
	return conn, nil
}

// awaitLogin polls for the control socket, which ssh creates once it has logged in.
func (c *connection) awaitLogin(ctx context.Context) (connected bool, err error) {
	began := time.Now()
	for {
		select {
		case <-c.master.Ended():
			if strings.Contains(c.master.Stderr(), filepath.Dir(c.controlPath)) {
				return false, nil // the temporary directory cannot hold a socket
			}
			_, _, err := c.master.Wait(ctx)
			return false, err
		case <-ctx.Done():
			return false, errTimedOut
		case <-time.After(max(2*time.Millisecond, time.Since(began)/50)):
			_, err := dial.Await(ctx, func() (fs.FileInfo, error) { return os.Stat(c.controlPath) })
			if err == nil {
				c.loginTook = time.Since(began)
				return true, nil
			}
		}
	}
}
