package ssh

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/node/child"
)

// sharedLink is an OpenSSH connection that other ssh processes share through a control socket.
type sharedLink struct {
	controlPath string
	// master is nil if the connection is the user's own. Ours runs no command, so it uses
	// none of sshd's MaxSessions, and does not end with a forced command.
	master    *command
	loginTook time.Duration
	// suspect says that the link may be dead.
	suspect atomic.Bool
}

func (l *sharedLink) isOurs() bool { return l.master != nil }

func (l *sharedLink) controlOption() string { return "-oControlPath=" + l.controlPath }

func (l *sharedLink) hasEnded() bool {
	if l.isOurs() {
		return l.master.HasEnded()
	}
	return !isListening(l.controlPath)
}

// close ends a master of ours. l may be nil.
func (l *sharedLink) close() {
	if l != nil && l.isOurs() {
		l.master.Close()
		os.RemoveAll(filepath.Dir(l.controlPath))
	}
}

func isListening(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// logIn starts a master. It returns no link and no error if there can be none: each command may still log in by itself.
func (s *Shell) logIn(ctx context.Context, config *hostConfig, more ...string) (*sharedLink, error) {
	if ctx.Err() != nil {
		return nil, errTimedOut
	}
	const maxDir = 80 // a socket's path is short, and ssh adds to it
	dir, err := os.MkdirTemp("", "runtimewait")
	if err != nil || len(dir) > maxDir || strings.ContainsAny(dir, `% "'\$`) {
		os.Remove(dir)
		return nil, nil
	}
	link := &sharedLink{controlPath: filepath.Join(dir, "s")}
	options := []string{"-N", "-oControlMaster=yes", "-oControlPersist=no", link.controlOption(), "--", s.Host.Host}
	link.master, err = s.start(slices.Concat(config.options, more, options), &child.Watchdog{Socket: link.controlPath})
	if err != nil {
		os.Remove(dir)
		return nil, err
	}
	connected, err := link.awaitLogin(ctx)
	if !connected {
		link.close()
		return nil, err
	}
	// Before OpenSSH 7.6, which has accept-new, "StrictHostKeyChecking no" only warns of a changed key.
	if keyHasChanged(link.master.Stderr()) {
		link.close()
		return nil, fault.Newf(fault.HostKeyChanged, "the host's key has changed")
	}
	return link, nil
}

// awaitLogin looks for the control socket, which ssh creates once it has logged in.
func (l *sharedLink) awaitLogin(ctx context.Context) (connected bool, err error) {
	began := time.Now()
	for {
		select {
		case <-l.master.Ended():
			if strings.Contains(l.master.Stderr(), filepath.Dir(l.controlPath)) {
				return false, nil // the temporary directory cannot hold a socket
			}
			_, _, err := l.master.Wait(ctx)
			return false, err
		case <-ctx.Done():
			return false, errTimedOut
		case <-time.After(max(2*time.Millisecond, time.Since(began)/50)):
			if _, err := os.Stat(l.controlPath); err == nil {
				l.loginTook = time.Since(began)
				return true, nil
			}
		}
	}
}
