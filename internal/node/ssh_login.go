package node

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/runtimewait/runtimewait/internal/fault"
	"github.com/runtimewait/runtimewait/internal/text"
)

// keepLoggedIn is the master's command. With -N, a master would outlive a caller that is killed; this one ends at EOF.
var keepLoggedIn = []string{"sh", "-c", "echo " + loggedIn + "; exec cat"}

const loggedIn = "@runtimewait-login"

// sshMaster is an OpenSSH connection that other ssh processes share.
type sshMaster struct {
	process *sshProcess
	dir     string
	// printed delivers the command's output once it has announced itself or ended.
	printed chan string
}

func (m *sshMaster) controlPath() string { return filepath.Join(m.dir, "s") }

func (m *sshMaster) controlOption() string { return "-oControlPath=" + m.controlPath() }

func (m *sshMaster) close() {
	m.process.Close()
	os.RemoveAll(m.dir)
}

// Login makes the connection that later commands share, unless there is one. Where OpenSSH cannot
// share a connection, as on Windows, it does nothing and each command logs in by itself.
func (s *SSH) Login(ctx context.Context) error {
	s.mu.Lock()
	master := s.master
	s.mu.Unlock()
	if master != nil && !master.process.hasEnded() {
		return nil
	}
	if master != nil {
		// A login shell that runs nothing shows only now. Any other end calls for a new login.
		defer master.close()
		s.replaceMaster(nil)
		if err := master.explainEnd(ctx, ""); fault.Is(err, fault.LoginShell) {
			return err
		}
	}
	config, err := s.readConfig(ctx)
	if err != nil {
		return err
	}
	if master, err = s.startMaster(config); master == nil {
		return err
	}
	if err := master.awaitLogin(ctx); err != nil {
		master.close()
		return err
	}
	s.replaceMaster(master)
	return nil
}

// Disconnect implements [Shell].
func (s *SSH) Disconnect() {
	if master := s.replaceMaster(nil); master != nil {
		master.close()
	}
}

func (s *SSH) replaceMaster(master *sshMaster) (previous *sshMaster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous, s.master = s.master, master
	return previous
}

// startMaster returns nil if none is needed or possible.
func (s *SSH) startMaster(config *sshConfig) (*sshMaster, error) {
	// The user's own shared connection may be the only way in, as with a password or a second factor.
	if _, err := os.Stat(config.controlPath); err == nil || runtime.GOOS == "windows" {
		return nil, nil
	}
	const maxDir = 80 // a socket's path is short, and ssh adds to it
	dir, err := os.MkdirTemp("", "runtimewait")
	if err != nil || len(dir) > maxDir || strings.ContainsAny(dir, `% "'\$`) {
		os.Remove(dir)
		return nil, nil
	}
	master := &sshMaster{dir: dir, printed: make(chan string, 1)}
	options := []string{"-oControlMaster=yes", "-oControlPersist=no", master.controlOption(), "--", s.Host.Host, shellQuote(keepLoggedIn)}
	if master.process, err = s.start(slices.Concat(config.options, options)); err != nil {
		os.Remove(dir)
		return nil, err
	}
	go func() {
		defer close(master.printed)
		var printed string
		for lines := bufio.NewScanner(io.LimitReader(master.process, MaxStderr)); !strings.Contains(printed, loggedIn) && lines.Scan(); {
			printed += lines.Text() + "\n"
		}
		master.printed <- printed
	}()
	return master, nil
}

// awaitLogin looks for the control socket, which ssh creates two round trips before its command can print anything.
func (m *sshMaster) awaitLogin(ctx context.Context) error {
	for began := time.Now(); ; {
		select {
		case printed := <-m.printed:
			if strings.Contains(printed, loggedIn) {
				return nil
			}
			return m.explainEnd(ctx, printed)
		case <-ctx.Done():
			return errSSHTimedOut
		case <-time.After(max(2*time.Millisecond, time.Since(began)/50)):
			if _, err := os.Stat(m.controlPath()); err == nil {
				return nil
			}
		}
	}
}

// explainEnd returns nil for a master whose command merely ended, as a forced command may.
func (m *sshMaster) explainEnd(ctx context.Context, printed string) error {
	code, stderr, err := m.process.child.Wait(ctx)
	if err != nil {
		return errSSHTimedOut
	}
	printed += <-m.printed
	if failure := sshFailure(code, printed+stderr, false); failure != nil {
		return failure
	}
	if code == 1 && strings.TrimSpace(printed) == "" {
		return fault.Newf(fault.LoginShell, "the user's login shell runs no commands%s", text.Suffix(text.LastLines(stderr, 1)))
	}
	return nil
}
