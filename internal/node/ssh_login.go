package node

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
)

// sshMaster is an OpenSSH connection that other ssh processes share. It runs no command, so it
// uses none of sshd's MaxSessions, and does not end with a forced command.
type sshMaster struct {
	process   *sshProcess
	dir       string
	loginTook time.Duration
	// suspect says that the link may be dead.
	suspect atomic.Bool
}

func (m *sshMaster) controlPath() string { return filepath.Join(m.dir, "s") }

func (m *sshMaster) controlOption() string { return "-oControlPath=" + m.controlPath() }

// Login makes the connection that later commands share, unless there is one. Where OpenSSH cannot
// share a connection, as on Windows, it does nothing and each command logs in by itself.
func (s *SSH) Login(ctx context.Context) error {
	if master := s.master.Load(); master != nil && !master.process.hasEnded() && (!master.suspect.Load() || s.CheckLink(ctx) == nil) {
		return nil
	}
	s.Logout()
	config, err := s.readConfig(ctx)
	if err != nil {
		return err
	}
	master, err := s.startMaster(config)
	if master == nil {
		return err
	}
	if connected, err := master.awaitLogin(ctx); !connected {
		master.close()
		return err
	}
	s.master.Store(master)
	return nil
}

// CheckLink fails, and logs out, if the host no longer answers on the shared connection.
func (s *SSH) CheckLink(ctx context.Context) error {
	master := s.master.Load()
	if master == nil {
		return nil
	}
	// A command takes fewer round trips than the login did. The rest is for a busy host.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second+master.loginTook)
	defer cancel()
	process, err := s.startCommand(ctx, []string{"true"}, "-n")
	if err == nil {
		_, _, err = process.child.Wait(ctx) // any exit code is an answer
		process.Close()
	}
	if err != nil || master.process.hasEnded() {
		s.Logout()
		return fault.Newf(fault.SSHUnreachable, "the ssh connection to the host has gone silent")
	}
	master.suspect.Store(false)
	return nil
}

// Disconnect implements [Shell]. The silence may have been the runtime's, so the next login checks the link before it drops it.
func (s *SSH) Disconnect() {
	if master := s.master.Load(); master != nil {
		master.suspect.Store(true)
	}
}

// Logout ends the shared connection.
func (s *SSH) Logout() {
	if master := s.master.Swap(nil); master != nil {
		master.close()
	}
}

// startMaster returns nil if none is needed or possible.
func (s *SSH) startMaster(config *sshConfig) (*sshMaster, error) {
	// The user's own shared connection may be the only way in, as with a password or a second factor.
	if !config.canShare || isListening(config.controlPath) {
		return nil, nil
	}
	const maxDir = 80 // a socket's path is short, and ssh adds to it
	dir, err := os.MkdirTemp("", "runtimewait")
	if err != nil || len(dir) > maxDir || strings.ContainsAny(dir, `% "'\$`) {
		os.Remove(dir)
		return nil, nil
	}
	master := &sshMaster{dir: dir}
	options := []string{"-N", "-oControlMaster=yes", "-oControlPersist=no", master.controlOption(), "--", s.Host.Host}
	if master.process, err = s.start(slices.Concat(config.options, options), &watchdog{socket: master.controlPath()}); err != nil {
		os.Remove(dir)
		return nil, err
	}
	return master, nil
}

func isListening(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// awaitLogin looks for the control socket, which ssh creates once it has logged in. A master that
// ends for no reason of ssh's gives no error: each command may still be able to log in by itself.
func (m *sshMaster) awaitLogin(ctx context.Context) (connected bool, err error) {
	for began := time.Now(); ; {
		select {
		case <-m.process.ended:
			if strings.Contains(m.process.stderr.String(), m.dir) {
				return false, nil // the temporary directory cannot hold a socket
			}
			_, _, err := m.process.Wait(ctx)
			return false, err
		case <-ctx.Done():
			return false, errSSHTimedOut
		case <-time.After(max(2*time.Millisecond, time.Since(began)/50)):
			if _, err := os.Stat(m.controlPath()); err == nil {
				m.loginTook = time.Since(began)
				return true, nil
			}
		}
	}
}

func (m *sshMaster) close() {
	m.process.Close()
	os.RemoveAll(m.dir)
}
